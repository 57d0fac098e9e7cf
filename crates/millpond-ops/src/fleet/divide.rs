//! Divides a budget fairly. Each instance works out its own part, and the database grants only
//! what is free, so two instances that disagree cost fairness and never the budget.

/// Gives each its demand if all fit, and what is left in equal parts. Otherwise small demands are
/// met in full, and the others get equal parts.
///
/// When there is not a permit for each, those who go without change with `round`.
pub fn divide(supply: u32, demands: &[u32], round: u64) -> Vec<u32> {
    let mut shares = vec![0; demands.len()];
    let mut short: Vec<_> = (0..demands.len()).collect();
    let mut left = supply;
    short.sort_by_key(|&index| std::cmp::Reverse(demands[index]));
    while let Some(&modest) = short.last()
        && u64::from(demands[modest]) * short.len() as u64 <= u64::from(left)
    {
        shares[modest] = demands[modest];
        left -= demands[modest];
        short.pop();
    }
    if short.is_empty() {
        short.extend(0..demands.len());
    }
    short.sort_unstable();
    let count = short.len().max(1) as u32;
    if left < count {
        short.rotate_left((round.wrapping_mul(left.into()) % u64::from(count)) as usize);
    }
    for (place, index) in (0..).zip(short) {
        shares[index] += left / count + u32::from(place < left % count);
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::divide;

    #[test]
    fn the_busy_use_what_the_idle_do_not() {
        assert_eq!(divide(80, &[40, 40, 40, 40], 0), [20, 20, 20, 20]);
        assert_eq!(divide(80, &[2, 100, 2, 2], 0), [2, 74, 2, 2]);
        assert_eq!(divide(80, &[10, 100, 30, 100], 0), [10, 24, 23, 23]);
        assert_eq!(divide(80, &[2, 30, 2, 2], 0), [13, 41, 13, 13]);
    }

    #[test]
    fn too_few_permits_go_round() {
        let served = |index: usize| (0..3).any(|round| divide(2, &[9; 5], round)[index] == 1);
        assert!((0..5).all(served));
    }

    #[test]
    fn all_is_handed_out_and_nobody_short_envies_another() {
        let mut random = fastrand::Rng::with_seed(8);
        for round in 0..2000 {
            let demands = Vec::from_iter((0..random.usize(1..12)).map(|_| random.u32(0..40)));
            let supply = random.u32(0..200);
            let shares = divide(supply, &demands, round);
            assert_eq!(shares.iter().sum::<u32>(), supply);
            let most = shares.iter().max().unwrap();
            for (share, demand) in shares.iter().zip(&demands) {
                assert!(share >= demand || share + 1 >= *most, "{demands:?} got {shares:?}");
            }
        }
    }
}
