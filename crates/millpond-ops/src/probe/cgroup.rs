//! The CPU quota of a control group, version 1 or 2, and how often it runs out.

use std::path::{Component, Path, PathBuf};

use super::Limit;

#[derive(Clone, Copy, PartialEq)]
enum Version {
    One,
    Two,
}

/// The quotas of the process's group and the groups above it. Any of them can run out.
pub(super) fn limits(read: impl Fn(&Path) -> Option<String>) -> Option<Vec<Limit>> {
    let groups = read(Path::new("/proc/self/cgroup"))?;
    let mounts = read(Path::new("/proc/self/mountinfo"))?;
    // Where both are in use, a controller that version 1 has is absent from version 2.
    let (version, group) =
        [Version::One, Version::Two].into_iter().find_map(|v| Some((v, group(&groups, v)?)))?;
    // A group outside the process's namespace is not under any mount that it can see.
    if group.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let folders = mounts.lines().filter_map(|line| mount(line, version)).flat_map(|(root, at)| {
        let levels = group.strip_prefix(root).into_iter().flat_map(Path::ancestors);
        levels.map(move |level| at.join(level))
    });
    Some(folders.filter_map(|folder| limit_in(&folder, version, &read)).collect())
}

/// The periods in which a group's quota has run out, from its `cpu.stat`.
pub(super) fn throttled_periods(statistics: &str) -> Option<u64> {
    statistics.lines().find_map(|line| line.strip_prefix("nr_throttled "))?.parse().ok()
}

fn has_cpu(list: &str) -> bool {
    list.split(',').any(|item| item == "cpu")
}

/// Each line is `id:controllers:path`. Version 2 names no controllers.
fn group(groups: &str, version: Version) -> Option<&Path> {
    groups.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let ours = match version {
            Version::One => has_cpu(controllers),
            Version::Two => controllers.is_empty(),
        };
        ours.then(|| Path::new(path))
    })
}

/// The group at the top of a mount, and where that is mounted.
fn mount(line: &str, version: Version) -> Option<(PathBuf, PathBuf)> {
    let (place, system) = line.split_once(" - ")?;
    let (mut place, mut system) = (place.split(' '), system.split(' '));
    let ours = match system.next()? {
        "cgroup" => version == Version::One && has_cpu(system.nth(1)?),
        "cgroup2" => version == Version::Two,
        _ => false,
    };
    let (root, at) = (place.nth(3)?, place.next()?);
    ours.then(|| (unescape(root), unescape(at)))
}

/// The kernel writes these four in octal. systemd's group names often have a backslash.
fn unescape(path: &str) -> PathBuf {
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    escapes.iter().fold(path.to_owned(), |path, (from, to)| path.replace(from, to)).into()
}

/// No quota is written `-1` or `max`, neither of which is a `u64`.
fn limit_in(
    folder: &Path,
    version: Version,
    read: impl Fn(&Path) -> Option<String>,
) -> Option<Limit> {
    let file = |name: &str| read(&folder.join(name));
    let text = match version {
        Version::One => format!("{} {}", file("cpu.cfs_quota_us")?, file("cpu.cfs_period_us")?),
        Version::Two => file("cpu.max")?,
    };
    let mut numbers = text.split_whitespace().map(|n| n.parse::<u64>().ok().filter(|n| *n > 0));
    let (quota, period) = (numbers.next()?? as f64, numbers.next()?? as f64);
    Some(Limit {
        cores: quota / period,
        period_seconds: period / 1e6,
        statistics: folder.join("cpu.stat"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIFIED: &str = "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
                           30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

    fn quota(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<f64> {
        let own = [("/proc/self/cgroup", groups), ("/proc/self/mountinfo", mounts)];
        let limits = limits(|path| {
            let (_, text) = own.iter().chain(files).find(|(name, _)| Path::new(name) == path)?;
            Some((*text).to_owned())
        });
        limits?.iter().map(|limit| limit.cores).reduce(f64::min)
    }

    #[test]
    fn both_versions_count_their_throttled_periods() {
        let one = "nr_periods 90\nnr_throttled 41\nthrottled_time 2100000000\n";
        let two = "usage_usec 7\nnr_periods 90\nnr_throttled 41\nthrottled_usec 2100000\n";
        assert_eq!([one, two, "usage_usec 7\n"].map(throttled_periods), [Some(41), Some(41), None]);
    }

    #[test]
    fn a_quota_keeps_its_fraction() {
        assert_eq!(quota("0::/\n", UNIFIED, &[("/cg/cpu.max", "50000 100000\n")]), Some(0.5));
        assert_eq!(quota("0::/\n", UNIFIED, &[("/cg/cpu.max", "125000 50000\n")]), Some(2.5));
    }

    #[test]
    fn the_tightest_of_nested_groups_counts() {
        let files = [
            ("/cg/pods/cpu.max", "150000 100000\n"),
            ("/cg/pods/a:b/cpu.max", "max 100000\n"),
            ("/cg/pods/a:b/app/cpu.max", "400000 100000\n"),
            ("/cg/pods/other/cpu.max", "10000 100000\n"),
        ];
        assert_eq!(quota("0::/pods/a:b/app\n", UNIFIED, &files), Some(1.5));
    }

    #[test]
    fn version_one_is_found_beside_version_two_and_below_its_mounts_root() {
        let groups = "5:cpuset:/elsewhere\n4:cpu,cpuacct:/a\\x2db/app\n0::/\n";
        let mounts = "30 22 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n\
                      31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n\
                      32 22 0:28 /a\\134x2db /cg/my\\040cpu ro - cgroup cgroup rw,cpu,cpuacct\n";
        let files = [
            ("/cg/my cpu/app/cpu.cfs_quota_us", "-1\n"),
            ("/cg/my cpu/app/cpu.cfs_period_us", "100000\n"),
            ("/cg/my cpu/cpu.cfs_quota_us", "25000\n"),
            ("/cg/my cpu/cpu.cfs_period_us", "100000\n"),
        ];
        assert_eq!(quota(groups, mounts, &files), Some(0.25));
    }

    #[test]
    fn what_is_unlimited_unreadable_or_anothers_is_no_quota() {
        for text in ["max 100000\n", "", "100000", "100000 0", "nan 1"] {
            assert_eq!(quota("0::/\n", UNIFIED, &[("/cg/cpu.max", text)]), None, "{text:?}");
        }
        let limited = [("/cg/cpu.max", "50000 100000\n")];
        assert_eq!(quota("0::/../outside\n", UNIFIED, &limited), None);
        assert_eq!(quota("0::/\n", "", &limited), None);
        assert_eq!(quota("", UNIFIED, &limited), None);
    }
}
