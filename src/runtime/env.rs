//! The `GPM_*` variables. Spaces around a value are ignored, and an empty one counts as unset.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::builder::invalid;
use crate::inspect::reporter::DebugSwitches;
use crate::sched::MAX_PROCS;
use crate::trace;

pub(super) fn max_procs() -> io::Result<Option<usize>> {
    let allowed = format_args!("a whole number from 1 to {MAX_PROCS}");
    read("GPM_MAXPROCS", allowed, |text| text.parse().ok().filter(|n| (1..=MAX_PROCS).contains(n)))
}

pub(super) fn seed() -> io::Result<Option<u64>> {
    read("GPM_SEED", format_args!("a whole number from 0 to {}", u64::MAX), |text| {
        text.parse().ok()
    })
}

pub(super) fn debug() -> io::Result<DebugSwitches> {
    let allowed = format_args!(
        "a comma-separated list of schedtrace=<milliseconds>, blocking=<milliseconds> and \
         sigquit=1, where 0 means off"
    );
    let parse = |text: &str| {
        let mut switches = DebugSwitches::default();
        for switch in text.split(',').filter(|switch| !switch.trim().is_empty()) {
            let (name, value) = switch.split_once('=')?;
            let value = value.trim().parse().ok()?;
            let time = (value > 0).then(|| Duration::from_millis(value));
            match name.trim() {
                "schedtrace" => switches.schedtrace = time,
                "blocking" => switches.blocking = time,
                "sigquit" if value <= 1 => switches.sigquit = value == 1,
                _ => return None,
            }
        }
        Some(switches)
    };
    Ok(read("GPM_DEBUG", allowed, parse)?.unwrap_or_default())
}

/// Starts the timeline that `GPM_TRACE` asks for, unless an earlier runtime has.
pub(super) fn start_trace() -> io::Result<()> {
    let value = std::env::var_os("GPM_TRACE").unwrap_or_default();
    let path = value.to_str().map_or_else(|| PathBuf::from(&value), |text| text.trim().into());
    if path.as_os_str().is_empty() {
        return Ok(());
    }
    trace::record_until_exit(&path)
        .map_err(|error| io::Error::new(error.kind(), format!("GPM_TRACE: {error}")))
}

fn read<T>(
    name: &str,
    allowed: std::fmt::Arguments<'_>,
    parse: impl FnOnce(&str) -> Option<T>,
) -> io::Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    match value.to_str().map(str::trim) {
        Some("") => Ok(None),
        text => match text.and_then(parse) {
            None => Err(invalid(format!("{name}={value:?}: must be {allowed}"))),
            parsed => Ok(parsed),
        },
    }
}
