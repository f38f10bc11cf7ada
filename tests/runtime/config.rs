//! The builder's limits and `GPM_MAXPROCS`.

use crate::support::*;
use gpm::runtime::{Builder, Runtime};
use std::ffi::OsStr;
use std::io::ErrorKind;

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in: {text}");
    }
}

#[track_caller]
fn assert_rejected(builder: &mut Builder, words: &[&str]) {
    let error = builder.build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_mentions(&error.to_string(), words);
}

#[test]
fn build_rejects_settings_out_of_range_and_names_the_cause() {
    watched(|| {
        assert_rejected(&mut builder(0), &["procs", "0", "1024"]);
        assert_rejected(&mut builder(1025), &["procs", "1025", "1024"]);
        assert_rejected(&mut builder(usize::MAX), &["procs"]);
        assert_rejected(builder(1).max_blocking_threads(0), &["max_blocking_threads"]);
        assert_rejected(builder(1).thread_name("a\0b"), &["thread_name"]);
    });
}

#[test]
fn the_largest_settings_work() {
    let mut builder = builder(1024);
    builder.max_blocking_threads(usize::MAX).max_retaken_threads(usize::MAX);
    run_on(builder.build().unwrap(), async || {
        assert_eq!(gpm::runtime::Handle::current().procs(), 1024);
        let gate = Gate::default();
        let task = gpm::spawn(with(&gate, async |gate| gate.sleep()));
        gpm::task::spawn_blocking(move || gate.open());
        task.await.unwrap();
    });
}

#[test]
fn one_builder_builds_independent_runtimes() {
    watched(|| {
        let mut builder = builder(2);
        builder.thread_name("twin");
        let (first, second) = (builder.build().unwrap(), builder.build().unwrap());
        drop(first);
        let name = second.block_on(second.spawn(async { thread_name() }));
        assert_eq!(name.unwrap(), "twin");
        assert_eq!(second.handle().procs(), 2);
    });
}

fn child_with_maxprocs(value: impl AsRef<OsStr>) -> Finished {
    let mut child = child();
    child.env("GPM_MAXPROCS", value);
    finish(child)
}

/// Prints what `Runtime::new` makes of the environment.
fn report_new_runtime() {
    watched(|| match Runtime::new() {
        Ok(rt) => println!("[procs {}]", rt.handle().procs()),
        Err(error) => println!("[error] {error}"),
    });
}

#[test]
fn gpm_maxprocs_sets_the_number_of_ps_and_empty_means_unset() {
    if is_child() {
        return report_new_runtime();
    }
    let cpus = std::thread::available_parallelism().unwrap().get();
    for (value, procs) in [("1", 1), ("7", 7), (" 3\t", 3), ("", cpus), ("  ", cpus)] {
        let output = child_with_maxprocs(value).output;
        assert_mentions(&output, &[&format!("[procs {procs}]")]);
    }
    assert_mentions(&finish(child()).output, &[&format!("[procs {cpus}]")]);
}

#[test]
fn a_bad_gpm_maxprocs_is_an_error_naming_the_variable_the_value_and_the_range() {
    if is_child() {
        return report_new_runtime();
    }
    for value in ["0", "1025", "-1", "2.5", "many", "2 3", "99999999999999999999999"] {
        let output = child_with_maxprocs(value).output;
        let error = output.lines().find(|line| line.contains("[error]"));
        assert_mentions(error.expect(&output), &["GPM_MAXPROCS", value, "1024"]);
    }
    #[cfg(unix)]
    {
        use std::os::unix::ffi::OsStrExt;
        let output = child_with_maxprocs(OsStr::from_bytes(b"\xff")).output;
        assert_mentions(&output, &["[error]", "GPM_MAXPROCS"]);
    }
}

#[test]
fn the_programs_setting_wins_over_gpm_maxprocs() {
    if is_child() {
        return watched(|| assert_eq!(runtime(2).handle().procs(), 2));
    }
    child_with_maxprocs("7").assert_passed();
}

#[test]
fn main_prints_a_build_error_and_exits_non_zero() {
    #[gpm::main]
    async fn program() {
        println!("[ran]");
    }
    if is_child() {
        return watched(program);
    }
    let Finished { status, output } = child_with_maxprocs("many");
    assert!(status.code().is_some_and(|code| code != 0), "{status}");
    assert_mentions(&output, &["GPM_MAXPROCS", "many"]);
    assert!(!output.contains("[ran]") && !output.contains("panicked"), "{output}");
}
