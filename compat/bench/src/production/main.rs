//! Loads that services meet in production, against Tokio's API. Linux only.
//!
//! A run is one sample. It prints its figures as `name value` lines, and fails if a result is wrong.

mod fairness;
mod requests;
mod spare_workers;
mod tasks;
mod threads;
mod timers;
mod usage;

use std::error::Error;
use std::num::NonZeroUsize;
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, mem, panic};

use tokio::runtime::Builder;

const USAGE: &str = "usage: WORKERS WORKLOAD, where WORKLOAD is one of
    serve-requests CLIENT_PROGRAM CONNECTIONS
    send-requests ADDRESS CONNECTIONS
    heartbeats TASKS PERIOD_MS
    arm TIMERS
    (turns | std-mutex | block-in-place | shutdown) TASKS
    two-busy (spawn | wake | echo)";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    // A runtime would swallow a failed check in a detached task.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(101);
    }));

    let args: Vec<_> = env::args().skip(1).collect();
    if let Err(error) = run(&args.iter().map(String::as_str).collect::<Vec<_>>()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(args: &[&str]) -> Result<()> {
    let [workers, workload @ ..] = args else { return Err(USAGE.into()) };
    let runtime =
        Builder::new_multi_thread().worker_threads(count(workers)?).enable_all().build()?;
    match *workload {
        ["serve-requests", client, size] => requests::serve(&runtime, client, count(size)?)?,
        ["send-requests", address, size] => {
            runtime.block_on(requests::send(address.parse()?, count(size)?))?;
        }
        ["heartbeats", tasks, period] => {
            let period = Duration::from_millis(count(period)?.try_into()?);
            timers::heartbeats(&runtime, count(tasks)?, period);
        }
        ["arm", timers] => timers::arm_beside(&runtime, count(timers)?),
        ["turns", tasks] => fairness::turns(&runtime, count(tasks)?),
        ["std-mutex", tasks] => threads::std_mutex(&runtime, count(tasks)?),
        ["block-in-place", tasks] => threads::block_in_place(&runtime, count(tasks)?),
        ["shutdown", tasks] => {
            threads::shutdown(runtime, count(tasks)?);
            return Ok(());
        }
        ["two-busy", "spawn"] => spare_workers::measure(&runtime, spare_workers::spawn),
        ["two-busy", "wake"] => spare_workers::measure(&runtime, spare_workers::wake),
        ["two-busy", "echo"] => spare_workers::measure(&runtime, spare_workers::echo),
        _ => return Err(USAGE.into()),
    }
    // Shutdown would make the sample longer, and wake the timers that are left.
    mem::forget(runtime);
    Ok(())
}

fn count(text: &str) -> Result<usize> {
    let count = text.parse().map_err(|_| format!("`{text}` is not a whole number above zero"))?;
    Ok(NonZeroUsize::get(count))
}
