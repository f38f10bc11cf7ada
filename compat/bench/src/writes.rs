//! Small writes, against Tokio's API: `append PATH FLAVOUR` or `print TASKS FLAVOUR`.
//!
//! It prints the time for each line. `print` writes its lines to stderr, for the caller to check.

use std::num::NonZeroUsize;
use std::time::Instant;
use std::{env, io};

use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Builder;

const LINE: [u8; 100] = {
    let mut line = [b'x'; 100];
    line[99] = b'\n';
    line
};

const APPENDS: usize = 50_000;

async fn append(path: String) -> io::Result<usize> {
    let mut log = File::options().append(true).create_new(true).open(&path).await?;
    for _ in 0..APPENDS {
        log.write_all(&LINE).await?;
    }
    log.flush().await?;
    assert_eq!(std::fs::metadata(path)?.len(), (APPENDS * LINE.len()) as u64);
    Ok(APPENDS)
}

async fn print(tasks: usize) -> io::Result<usize> {
    let line = async || {
        let mut output = tokio::io::stderr();
        output.write_all(&LINE).await?;
        output.flush().await
    };
    for task in (0..tasks).map(|_| tokio::spawn(line())).collect::<Vec<_>>() {
        task.await??;
    }
    Ok(tasks)
}

fn main() -> io::Result<()> {
    let usage = || io::Error::other("usage: (append PATH | print TASKS) (WORKERS | one-thread)");
    let args: Vec<_> = env::args().skip(1).collect();
    let [workload, argument, flavour] = <[String; 3]>::try_from(args).map_err(|_| usage())?;
    let runtime = match &*flavour {
        "one-thread" => Builder::new_current_thread().enable_all().build()?,
        workers => {
            let workers: NonZeroUsize = workers.parse().map_err(|_| usage())?;
            Builder::new_multi_thread().worker_threads(workers.get()).enable_all().build()?
        }
    };
    let started = Instant::now();
    let task = match &*workload {
        "append" => runtime.spawn(append(argument)),
        "print" => runtime.spawn(print(argument.parse().map_err(|_| usage())?)),
        _ => return Err(usage()),
    };
    let lines = runtime.block_on(task)??;
    println!("ns {}", started.elapsed().as_nanos() / lines as u128);
    Ok(())
}
