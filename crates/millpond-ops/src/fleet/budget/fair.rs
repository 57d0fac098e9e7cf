//! Fair ways to hand out a supply of permits. Each takes what it gives from `supply`.

/// Raises the smallest shares first, and none above its want. So modest wants are met in full, and
/// the others end up equal. What does not divide evenly goes to the first.
pub(super) fn top_up(shares: &mut [u32], wants: &[u32], supply: &mut u32) {
    let cost_of = |level: u32| -> u64 {
        let raises = shares.iter().zip(wants);
        raises.map(|(share, want)| u64::from(level.min(*want).saturating_sub(*share))).sum()
    };
    // The search is for the highest level that the supply can pay for.
    let mut level = 0;
    let mut highest = wants.iter().copied().max().unwrap_or(0);
    while level < highest {
        let middle = highest - (highest - level) / 2;
        if cost_of(middle) <= u64::from(*supply) {
            level = middle;
        } else {
            highest = middle - 1;
        }
    }
    for limit in [level, level.saturating_add(1)] {
        for (share, want) in shares.iter_mut().zip(wants) {
            let raise = limit.min(*want).saturating_sub(*share).min(*supply);
            *share += raise;
            *supply -= raise;
        }
    }
}

/// Gives one permit to each of the `chosen` shares. If there are too few, `turn` moves them round.
pub(super) fn one_each(shares: &mut [u32], mut chosen: Vec<usize>, supply: &mut u32, turn: u64) {
    let available = *supply as usize;
    if chosen.len() > available {
        let start = turn.wrapping_mul(available as u64) % chosen.len() as u64;
        chosen.rotate_left(start as usize);
        chosen.truncate(available);
    }
    for index in chosen {
        shares[index] += 1;
        *supply -= 1;
    }
}

/// Adds all of the supply to the `chosen` shares, in equal parts.
pub(super) fn spread(shares: &mut [u32], chosen: &[usize], supply: &mut u32) {
    let mut parts: Vec<u32> = vec![0; chosen.len()];
    top_up(&mut parts, &vec![u32::MAX; chosen.len()], supply);
    for (&index, part) in chosen.iter().zip(parts) {
        shares[index] += part;
    }
}

#[cfg(test)]
mod tests {
    use super::{one_each, top_up};

    #[test]
    fn too_few_permits_go_round() {
        let mut shares = [0; 5];
        for turn in 0..3 {
            one_each(&mut shares, Vec::from_iter(0..5), &mut 2, turn);
        }
        assert_eq!(shares, [2, 1, 1, 1, 1]);
    }

    #[test]
    fn nothing_wanted_is_left_and_nobody_short_envies_another() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let wants = Vec::from_iter((0..random.usize(1..12)).map(|_| random.u32(0..40)));
            let supply = random.u32(0..200);
            let (mut shares, mut left) = (vec![0; wants.len()], supply);
            top_up(&mut shares, &wants, &mut left);
            assert_eq!(supply - left, supply.min(wants.iter().sum()));
            assert_eq!(supply - left, shares.iter().sum::<u32>());
            let most = shares.iter().max().unwrap();
            for (share, want) in shares.iter().zip(&wants) {
                assert!(share <= want, "{wants:?} got {shares:?}");
                assert!(share == want || share + 1 >= *most, "{wants:?} got {shares:?}");
            }
        }
    }
}
