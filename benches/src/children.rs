//! Child processes, none of which outlives its use.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use wait_timeout::ChildExt;

use crate::row::Setup;

/// A child that is killed when dropped.
struct Owned(Child);

impl Drop for Owned {
    fn drop(&mut self) {
        // An error means that it is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs `command` to success and gives its output, which must fit in a pipe's buffer.
pub fn output_within(timeout: Duration, command: &mut Command) -> Result<String> {
    let mut child = Owned(command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?);
    let status =
        child.0.wait_timeout(timeout)?.with_context(|| format!("no result after {timeout:?}"))?;
    ensure!(status.success(), "{status}");
    Ok(io::read_to_string(child.0.stdout.take().expect("stdout is piped"))?)
}

/// The surroundings that a setup asks for. They last until this is dropped.
pub struct Crowd {
    busy: Vec<Owned>,
    affinity: CpuSet,
}

impl Crowd {
    /// The busy processes end by themselves after `limit`, in case this process is killed.
    pub fn gather(setup: Setup, limit: Duration) -> Result<Self> {
        let mut crowd = Self { busy: Vec::new(), affinity: sched_getaffinity(None)? };
        if setup.two_cores {
            let mut two = CpuSet::new();
            let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| crowd.affinity.is_set(cpu));
            allowed.take(2).for_each(|cpu| two.set(cpu));
            // Children inherit it.
            sched_setaffinity(None, &two)?;
        }
        for _ in 0..setup.busy_processes {
            let mut command = Command::new(env::current_exe()?);
            command.args(["burn", &limit.as_secs_f64().to_string()]);
            crowd.busy.push(Owned(command.spawn()?));
        }
        Ok(crowd)
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        sched_setaffinity(None, &self.affinity).expect("restore the CPU affinity");
    }
}

/// The body of a busy process.
pub fn burn(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {}
}
