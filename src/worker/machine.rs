//! How many workers this machine has room for.

use std::fs;
use std::num::NonZero;
use std::path::Path;

/// Past this, starting the drivers takes longer than it saves.
const MOST: usize = 16;
/// The peak of the hungriest driver, PoCL 7.1, as it compiles darktable's kernels.
const BYTES_PER_WORKER: u64 = 512 << 20;

/// Where one version of Linux's cgroups keeps its figures for memory.
struct Cgroups {
    mount: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The line of `memory.stat` that counts the cached files of a group and of those below it.
    cached: &'static str,
}

const VERSION_1: Cgroups = Cgroups {
    mount: "sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    cached: "total_inactive_file",
};

/// Past `memory.high`, the kernel all but stops a group's processes.
const VERSION_2: Cgroups = Cgroups {
    mount: "sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    cached: "inactive_file",
};

/// One for each core that this process may use, as far as there is memory for them.
pub(super) fn capacity() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let memory = free_memory(Path::new("/")).map_or(MOST as u64, |free| free / BYTES_PER_WORKER);
    cores.min(memory.clamp(1, MOST as u64) as usize)
}

/// The least that the machine or any of this process's cgroups has left. Only Linux tells.
fn free_memory(root: &Path) -> Option<u64> {
    let info = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let machine = field(&info, "MemAvailable:")? << 10;
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let in_groups = groups.lines().flat_map(|line| {
        let mut fields = line.splitn(3, ':').skip(1);
        let (controllers, group) = (fields.next()?, Path::new(fields.next()?.get(1..)?));
        let files = match controllers {
            "" => &VERSION_2,
            "memory" => &VERSION_1,
            _ => return None,
        };
        let free_in = |group: &Path| {
            let read =
                |file| fs::read_to_string(root.join(files.mount).join(group).join(file)).ok();
            let number = |file| read(file)?.trim().parse::<u64>().ok();
            // Usage includes cached files, which the kernel gives up on demand.
            let cached = read("memory.stat").and_then(|stat| field(&stat, files.cached));
            let used = number(files.usage)?.saturating_sub(cached.unwrap_or(0));
            let limit = files.limits.iter().copied().filter_map(number).min()?;
            Some(limit.saturating_sub(used))
        };
        group.ancestors().filter_map(free_in).min()
    });
    in_groups.chain([machine]).min()
}

/// The number after this word.
fn field(text: &str, name: &str) -> Option<u64> {
    let mut words = text.split_whitespace().skip_while(|&word| word != name);
    words.nth(1)?.parse().ok()
}

#[cfg(test)]
#[test]
fn the_tightest_cgroup_of_either_version_decides() {
    let root = tempfile::tempdir().unwrap();
    let free_after = |name: &str, text: &str| {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        free_memory(root.path()).unwrap()
    };
    assert_eq!(
        free_after("proc/meminfo", "MemFree: 1 kB\nMemAvailable: 8 kB\n"),
        8192
    );
    free_after("proc/self/cgroup", "4:memory:/old\n1:cpu:/\n0::/pod/app\n");
    free_after("sys/fs/cgroup/pod/app/memory.current", "100\n");
    assert_eq!(
        free_after("sys/fs/cgroup/pod/app/memory.max", "max\n"),
        8192
    );
    free_after("sys/fs/cgroup/pod/memory.current", "3000\n");
    assert_eq!(free_after("sys/fs/cgroup/pod/memory.max", "5000\n"), 2000);
    assert_eq!(
        free_after(
            "sys/fs/cgroup/pod/memory.stat",
            "anon 1\ninactive_file 500\n"
        ),
        2500
    );
    assert_eq!(free_after("sys/fs/cgroup/pod/memory.high", "4000\n"), 1500);
    free_after("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "300\n");
    assert_eq!(
        free_after("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "1000\n"),
        700
    );
    let stat = "inactive_file 10\ntotal_inactive_file 100\n";
    assert_eq!(
        free_after("sys/fs/cgroup/memory/old/memory.stat", stat),
        800
    );
}
