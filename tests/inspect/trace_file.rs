//! The timeline's file: `GPM_TRACE`, its bounds, its errors, and processes that end badly.

use crate::chrome::Timeline;
use crate::common::*;
use crate::support::*;
use gpm::inspect::Tracer;
use gpm::runtime::{Builder, Runtime};
use gpm::task::yield_now;
use std::io::ErrorKind;
use tempfile::{NamedTempFile, tempdir};

fn run_named(runtime: &Runtime, name: &str) {
    runtime.block_on(async { named(name, async {}).await.unwrap() });
}

/// Makes exactly `polls` polls of one task, on this thread.
fn make_polls(polls: u64) {
    let task = async move {
        for _ in 1..polls {
            yield_now().await;
        }
    };
    Builder::current_thread().build().unwrap().block_on(async { named("n", task).await.unwrap() });
}

/// In the child, runs `body` and gives `None`. In the parent, gives that child's timeline.
fn under_the_variable(body: impl FnOnce() + Send + 'static) -> Option<Timeline> {
    if is_child() {
        watched(body);
        return None;
    }
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, "a longer, older file ".repeat(10_000)).unwrap();
    let finished = finish(child_with("GPM_TRACE", format!(" {} ", file.path().display())));
    assert!(finished.status.success(), "{finished:?}");
    Some(Timeline::read(file.path()))
}

#[test]
fn runtimes_beside_and_after_one_another_share_the_file() {
    let body = || {
        let (first, second) = (runtime(1), runtime(1));
        run_named(&first, "first");
        run_named(&second, "second");
        drop((first, second));
        // It is whole already, with the process still there.
        let path = std::env::var("GPM_TRACE").unwrap();
        assert_eq!(Timeline::read(path.trim().as_ref()).named("second").len(), 1);
        run_named(&Builder::current_thread().build().unwrap(), "third");
    };
    let Some(timeline) = under_the_variable(body) else { return };
    assert!(["first", "second"].iter().all(|name| timeline.named(name).len() == 1));
    assert_eq!(timeline.named("third")[0].track, "P0 of runtime 3");
}

#[test]
fn the_default_runtime_which_is_never_dropped_is_written_out() {
    let body = || gpm::block_on(named("last", async {})).unwrap();
    let Some(timeline) = under_the_variable(body) else { return };
    assert_eq!(timeline.named("last").len(), 1);
}

#[cfg(unix)]
#[test]
fn process_exit_in_a_task_loses_nothing() {
    let body = || run(2, async || named("leaver", async { std::process::exit(0) }).await.unwrap());
    let Some(timeline) = under_the_variable(body) else { return };
    assert!(timeline.named("leaver")[0].is_unfinished);
}

#[test]
fn a_killed_process_leaves_a_file_that_shows_where_it_was_stuck() {
    if is_child() {
        return run(1, async || {
            named("earlier", async {}).await.unwrap();
            named("stuck", async { until_released() }).await.unwrap();
        });
    }
    let file = NamedTempFile::new().unwrap();
    let child = Running::start(child_with("GPM_TRACE", file.path()));
    wait_until("the poll is in the file", || {
        Timeline::try_read(file.path()).is_some_and(|timeline| timeline.named("stuck").len() == 1)
    });
    drop(child);
    let timeline = Timeline::read(file.path());
    assert!(timeline.named("stuck")[0].is_unfinished);
    assert!(!timeline.named("earlier")[0].is_unfinished);
}

#[test]
fn a_second_process_with_the_same_variable_gets_a_file_of_its_own() {
    if is_child() {
        let rt = runtime(1);
        run_named(&rt, &std::process::id().to_string());
        return until_released();
    }
    let directory = tempdir().unwrap();
    let path = directory.path().join("out.json");
    let first = Running::start(child_with("GPM_TRACE", &path));
    first.line_with("ready");
    let second = Running::start(child_with("GPM_TRACE", &path));
    let [first_id, second_id] = [&first, &second].map(|child| child.process.id().to_string());
    let other = directory.path().join(format!("out.{second_id}.json"));
    second.line_with(&format!("this one records to {other:?}"));
    second.release();
    first.release();
    assert_eq!(Timeline::read(&path).named(&first_id).len(), 1);
    assert_eq!(Timeline::read(&other).named(&second_id).len(), 1);
}

#[test]
fn a_path_that_cannot_be_written_is_an_error_at_start() {
    if is_child() {
        let path = std::env::var("GPM_TRACE").unwrap();
        for mut builder in [builder(1), Builder::current_thread()] {
            let message = builder.build().unwrap_err().to_string();
            assert!(message.starts_with("GPM_TRACE: "), "{message}");
            assert!(message.contains(&format!("{path:?}: ")) && message.contains("os error"));
        }
        return assert!(Tracer::start(path).is_err());
    }
    let directory = tempdir().unwrap();
    let mut paths = vec![directory.path().join("missing/out.json"), directory.path().to_owned()];
    #[cfg(target_os = "linux")]
    {
        let fifo = directory.path().join("fifo");
        rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, rustix::fs::Mode::RWXU).unwrap();
        paths.extend([fifo, "/dev/full".into()]);
    }
    for path in paths {
        finish(child_with("GPM_TRACE", path)).assert_passed();
    }
}

#[test]
fn a_second_tracer_is_refused_and_touches_no_file() {
    isolated(|| {
        let (file, other) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        assert_eq!(
            Tracer::start_with_limit(&file, 10).unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
        let tracer = Tracer::start(&file).unwrap();
        assert_eq!(Tracer::start(&other).unwrap_err().kind(), ErrorKind::ResourceBusy);
        assert_eq!(other.path().metadata().unwrap().len(), 0);
        assert_eq!(tracer.stop().unwrap().events, 0);
        assert!(Timeline::read(file.path()).slices.is_empty());
    });
}

#[test]
fn a_full_file_keeps_its_limit_and_ends_the_recording() {
    let body = || {
        let file = NamedTempFile::new().unwrap();
        let tracer = Tracer::start_with_limit(&file, 10_000).unwrap();
        make_polls(5000);
        wait_until("drops are counted", || tracer.dropped_events() > 0);
        wait_until("polls are no longer noted", || {
            let before = tracer.dropped_events();
            make_polls(100);
            settle();
            tracer.dropped_events() == before
        });
        let (summary, timeline) = (tracer.stop().unwrap(), Timeline::read(file.path()));
        assert!((9000..=10_000).contains(&file.path().metadata().unwrap().len()));
        assert_eq!(summary.dropped_events, timeline.dropped);
    };
    let Some(output) = output_under("", body) else { return };
    assert_eq!(output.matches("is full, and ends here").count(), 1, "{output}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_write_is_reported_and_leaves_a_usable_file() {
    let body = || {
        // With a handler, a write beyond the limit fails and does not kill.
        let too_large = gpm::signal::unix::SignalKind::from_raw(libc::SIGXFSZ);
        let _handler = gpm::signal::unix::signal(too_large).unwrap();
        rlimit::Resource::FSIZE.set(200_000, 200_000).unwrap();
        let file = NamedTempFile::new().unwrap();
        let tracer = Tracer::start(&file).unwrap();
        make_polls(10_000);
        let error = tracer.stop().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::FileTooLarge);
        assert!(error.to_string().contains(file.path().to_str().unwrap()));
        let timeline = Timeline::read(file.path());
        assert!(!timeline.slices.is_empty());
        assert!(timeline.dropped > 0);
    };
    let Some(output) = output_under("", body) else { return };
    assert_eq!(output.matches("gpm: cannot write a timeline to ").count(), 1, "{output}");
}
