//! What a child inherits from the thread that forks it, rather than from the process.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

/// The lines of `status` that can differ between threads, by how they start.
const STATUS_LINES: [&str; 10] = [
    "Umask:",
    "Uid:",
    "Gid:",
    "Groups:",
    "SigBlk:",
    "Cap",
    "NoNewPrivs:",
    "Seccomp",
    "Cpus_allowed:",
    "Mems_allowed:",
];

/// The fields of `stat`, numbered as in proc(5): nice, real-time priority and policy.
const STAT_FIELDS: [usize; 3] = [19, 40, 41];

/// The kinds of namespace that one thread can change alone.
const NAMESPACES: [&str; 7] =
    ["cgroup", "ipc", "mnt", "net", "pid_for_children", "time_for_children", "uts"];

/// Threads whose heritages are equal have children that are alike.
#[derive(PartialEq)]
pub(super) struct Heritage {
    settings: Option<String>,
    namespaces: [Option<PathBuf>; NAMESPACES.len()],
    /// Set if the thread may differ in a way that does not show, so that it equals no other.
    thread: Option<std::thread::ThreadId>,
}

impl Heritage {
    pub(super) fn current() -> Self {
        let settings = settings().ok();
        // Landlock and seccomp rules cannot be read, but this flag comes with them.
        let may_be_confined = rustix::thread::no_new_privs().unwrap_or(true);
        let has_own_paths =
            ["cwd", "root"].iter().any(|name| link("thread-self", name) != link("self", name));
        let is_apart = settings.is_none() || may_be_confined || has_own_paths;
        Self {
            settings,
            namespaces: NAMESPACES.map(|name| link("thread-self/ns", name)),
            thread: is_apart.then(|| std::thread::current().id()),
        }
    }
}

fn settings() -> io::Result<String> {
    let (status, stat) = (read("status")?, read("stat")?);
    let lines =
        status.lines().filter(|line| STATUS_LINES.iter().any(|start| line.starts_with(start)));
    // The second field is the thread's name, in parentheses, which may hold anything.
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let fields = after_name.split_whitespace().zip(3..).filter(|(_, n)| STAT_FIELDS.contains(n));
    Ok(lines.chain(fields.map(|(field, _)| field)).collect::<Vec<_>>().join(" "))
}

fn read(name: &str) -> io::Result<String> {
    // These files report no size, and would be read in many small steps.
    let mut bytes = Vec::with_capacity(4096);
    File::open(format!("/proc/thread-self/{name}"))?.read_to_end(&mut bytes)?;
    // The kernel may have cut the thread's name in the middle of a character.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn link(folder: &str, name: &str) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{folder}/{name}")).ok()
}
