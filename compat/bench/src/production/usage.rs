//! What this process uses, as Linux sees it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, io, thread};

use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// Far shorter than the life of a thread that any workload causes.
const THREAD_COUNT_PERIOD: Duration = Duration::from_millis(1);

pub fn process_cpu() -> Duration {
    cpu(ClockId::ProcessCPUTime)
}

pub fn thread_cpu() -> Duration {
    cpu(ClockId::ThreadCPUTime)
}

fn cpu(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().expect("CPU time is not negative")
}

pub fn print_cpu_for_each(cpu: Duration, operations: usize) {
    assert!(operations > 0, "nothing happened while the CPU time was measured");
    println!("ns {:.1}", cpu.as_nanos() as f64 / operations as f64);
}

/// Prints the most threads seen during `work`: the main one too, but not the one that counts.
pub fn print_peak_threads<T>(work: impl FnOnce() -> T) -> T {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut peak = threads();
            while !is_done.load(Relaxed) {
                thread::sleep(THREAD_COUNT_PERIOD);
                peak = peak.max(threads());
            }
            println!("threads {}", peak - 1);
        });
        let output = work();
        is_done.store(true, Relaxed);
        output
    })
}

fn threads() -> usize {
    let status = fs::read_to_string("/proc/self/status").expect("read /proc/self/status");
    let count = status.lines().find_map(|line| line.strip_prefix("Threads:")?.trim().parse().ok());
    count.expect("the status has a count of threads")
}

/// Children inherit the limit.
pub fn raise_descriptor_limit() -> io::Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    Ok(setrlimit(Resource::Nofile, limit)?)
}
