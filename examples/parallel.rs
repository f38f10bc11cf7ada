//! Runs a command once for each line of input, a limited number at a time, like `xargs -P`.
//!
//! The line is the command's last argument. Each child's output is printed in one piece, when it
//! ends. Ctrl-C kills the children that are running.
//!
//! Try `printf '%s\n' 3 1 2 1 | cargo run --example parallel 2 sleep`.

use futures::TryStreamExt;
use futures::future::{Either, select};
use gpm::io::{self, AsyncBufReadExt, AsyncWriteExt, BufReader};
use gpm::process::Command;
use std::num::NonZeroUsize;
use std::pin::pin;
use std::process::{ExitCode, Output, Stdio};

#[gpm::main]
async fn main() -> io::Result<ExitCode> {
    let mut args = std::env::args().skip(1);
    let (Some(Ok(limit)), Some(program)) = (args.next().map(|n| n.parse()), args.next()) else {
        eprintln!("usage: parallel LIMIT PROGRAM [ARGUMENT...] < LINES");
        return Ok(ExitCode::from(2));
    };
    let args: Vec<_> = args.collect();

    match select(pin!(gpm::signal::ctrl_c()), pin!(run_all(limit, &program, &args))).await {
        // `run_all` is dropped here, and `kill_on_drop` does the rest.
        Either::Left((interrupted, _)) => interrupted.map(|()| ExitCode::from(130)),
        Either::Right((code, _)) => code,
    }
}

async fn run_all(limit: NonZeroUsize, program: &str, args: &[String]) -> io::Result<ExitCode> {
    let run = async |line: String| {
        let mut command = Command::new(program);
        // The input is the list of jobs, which a child must not eat.
        command.args(args).arg(&line).stdin(Stdio::null()).kill_on_drop(true);
        Ok((line, command.output().await))
    };
    let lines = BufReader::new(io::stdin()).lines();
    let mut finished = pin!(lines.map_ok(run).try_buffer_unordered(limit.get()));

    let mut code = ExitCode::SUCCESS;
    while let Some((line, outcome)) = finished.try_next().await? {
        let failure = match outcome {
            Ok(Output { status, stdout, stderr }) => {
                io::stdout().write_all(&stdout).await?;
                io::stderr().write_all(&stderr).await?;
                (!status.success()).then(|| status.to_string())
            }
            Err(error) => Some(error.to_string()),
        };
        if let Some(failure) = failure {
            eprintln!("{program} {line}: {failure}");
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}
