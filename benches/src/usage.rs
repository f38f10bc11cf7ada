//! What this process uses, as Linux and its allocator see it.

use std::time::{Duration, Instant};
use std::{fs, mem};

use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// Measures the CPU time of all threads.
pub struct CpuMeter {
    wall: Instant,
    cpu: Duration,
}

impl CpuMeter {
    pub fn start() -> Self {
        Self { wall: Instant::now(), cpu: cpu_time() }
    }

    pub fn used(&self) -> Duration {
        cpu_time() - self.cpu
    }

    pub fn percent_of_a_core(&self) -> f64 {
        100.0 * self.used().div_duration_f64(self.wall.elapsed())
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

pub fn resident_bytes() -> f64 {
    status("VmRSS:") as f64 * 1024.0
}

pub fn threads() -> u64 {
    status("Threads:")
}

fn status(field: &str) -> u64 {
    let text = fs::read_to_string("/proc/self/status").expect("read /proc/self/status");
    text.lines()
        .find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok())
        .unwrap_or_else(|| panic!("no {field} in /proc/self/status"))
}

/// How often the other threads have gone to sleep. Each wake-up of an idle thread ends that way.
pub fn sleeps_of_other_threads() -> f64 {
    let sleeps = |who| {
        // SAFETY: `rusage` is plain integers, so zeroes are valid.
        let mut usage: libc::rusage = unsafe { mem::zeroed() };
        // SAFETY: `usage` is valid for writes.
        assert_eq!(unsafe { libc::getrusage(who, &mut usage) }, 0);
        usage.ru_nvcsw
    };
    (sleeps(libc::RUSAGE_SELF) - sleeps(libc::RUSAGE_THREAD)) as f64
}

/// Bytes allocated and not freed. Asking glibc spares the timed workloads a counting allocator.
#[cfg(target_env = "gnu")]
pub fn live_heap_bytes() -> f64 {
    // SAFETY: `mallinfo2` has no preconditions, and locks each arena that it reads.
    let info = unsafe { libc::mallinfo2() };
    (info.uordblks + info.hblkhd) as f64
}

#[cfg(not(target_env = "gnu"))]
pub fn live_heap_bytes() -> f64 {
    panic!("measuring the live heap needs glibc")
}

/// Raises the limit on open descriptors as far as it goes, as Go does at start-up, and gives it.
pub fn raise_descriptor_limit() -> usize {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).expect("raise the descriptor limit");
    limit.current.map_or(usize::MAX, |n| n as usize)
}
