//! The `GPM_*` variables reach a program that never names gpm. Each test runs itself as that program.

#![cfg(target_os = "linux")]

use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, io, thread};

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

const DEADLINE: Duration = Duration::from_secs(20);
const IS_PROGRAM: &str = "FACADE_TEST_PROGRAM";

/// Its one task blocks its thread until stdin closes.
#[tokio::main(worker_threads = 3)]
async fn program() {
    let task = tokio::spawn(async {
        eprintln!("blocking");
        io::stdin().read_line(&mut String::new()).unwrap();
    });
    task.await.unwrap();
}

struct Running {
    process: Child,
    stderr: Lines<BufReader<ChildStderr>>,
}

/// Has `check` watch the program run with `variable` set.
fn watch(variable: &str, value: &str, check: impl AsyncFnOnce(Running)) {
    if env::var_os(IS_PROGRAM).is_some() {
        return program();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(IS_PROGRAM, "1").env(variable, value).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut process = command.spawn().unwrap();
        let stderr = BufReader::new(process.stderr.take().unwrap()).lines();
        timeout(DEADLINE, check(Running { process, stderr })).await.expect("it never shows");
    });
}

impl Running {
    async fn line_with(&mut self, text: &str) -> String {
        loop {
            let line = self.stderr.next_line().await.unwrap().expect("stderr has ended");
            if line.contains(text) {
                return line;
            }
        }
    }
}

#[test]
fn schedtrace_counts_the_workers() {
    watch("GPM_DEBUG", "schedtrace=5", async |mut program| {
        assert!(program.line_with("SCHED").await.contains(" procs=3 "));
    });
}

#[test]
fn a_blocking_report_names_the_programs_spawn() {
    watch("GPM_DEBUG", "blocking=5", async |mut program| {
        assert!(program.line_with("blocked its thread").await.contains(file!()));
    });
}

#[test]
fn sigquit_prints_a_dump_and_the_program_goes_on() {
    watch("GPM_DEBUG", "sigquit=1", async |mut program| {
        program.line_with("blocking").await;
        let quit = format!("kill -QUIT {}", program.process.id().unwrap());
        assert!(Command::new("sh").args(["-c", &quit]).status().await.unwrap().success());
        assert!(program.line_with("spawned at").await.contains(file!()));
        assert!(program.process.wait().await.unwrap().success());
    });
}

#[test]
fn a_bad_switch_stops_the_start() {
    watch("GPM_DEBUG", "nonsense", async |mut program| {
        program.line_with("GPM_DEBUG=").await;
        assert!(!program.process.wait().await.unwrap().success());
    });
}

#[test]
fn the_timeline_names_the_programs_spawn() {
    let path = format!("{}/timeline-{}.json", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    watch("GPM_TRACE", &path, async |mut program| {
        assert!(program.process.wait().await.unwrap().success());
        let timeline = fs::read_to_string(&path).unwrap();
        fs::remove_file(&path).unwrap();
        assert!(timeline.contains("variables.rs:"), "{timeline}");
    });
}
