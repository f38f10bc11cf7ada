//! Describes a child process, and starts it.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};

use super::{Child, os};

/// A builder for a child process, with the settings and defaults of [`std::process::Command`].
///
/// ```
/// # #[cfg(unix)]
/// # gpm::block_on(async {
/// let status = gpm::process::Command::new("sh").args(["-c", "exit 3"]).status().await?;
/// assert_eq!(status.code(), Some(3));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
#[derive(Debug)]
pub struct Command {
    std: process::Command,
    kill_on_drop: bool,
}

impl Command {
    /// A command that runs `program`, which is looked up in `PATH` unless it is a path.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Self {
        process::Command::new(program).into()
    }

    /// The standard library's command, for its getters.
    pub fn as_std(&self) -> &process::Command {
        &self.std
    }

    /// The standard library's command, for settings that have no method here.
    pub fn as_std_mut(&mut self) -> &mut process::Command {
        &mut self.std
    }

    /// The standard library's command, which has every setting but `kill_on_drop`.
    pub fn into_std(self) -> process::Command {
        self.std
    }

    /// Adds one argument. No shell splits or expands it.
    pub fn arg<S: AsRef<OsStr>>(&mut self, arg: S) -> &mut Self {
        self.std.arg(arg);
        self
    }

    /// Adds several arguments.
    pub fn args<I, S>(&mut self, args: I) -> &mut Self
    where
        I: IntoIterator<Item = S>,
        S: AsRef<OsStr>,
    {
        self.std.args(args);
        self
    }

    /// Sets an environment variable for the child.
    pub fn env<K: AsRef<OsStr>, V: AsRef<OsStr>>(&mut self, key: K, value: V) -> &mut Self {
        self.std.env(key, value);
        self
    }

    /// Sets several environment variables for the child.
    pub fn envs<I, K, V>(&mut self, variables: I) -> &mut Self
    where
        I: IntoIterator<Item = (K, V)>,
        K: AsRef<OsStr>,
        V: AsRef<OsStr>,
    {
        self.std.envs(variables);
        self
    }

    /// Keeps an environment variable from the child.
    pub fn env_remove<K: AsRef<OsStr>>(&mut self, key: K) -> &mut Self {
        self.std.env_remove(key);
        self
    }

    /// Gives the child only the environment variables that are set after this call.
    pub fn env_clear(&mut self) -> &mut Self {
        self.std.env_clear();
        self
    }

    /// Sets the child's working directory.
    pub fn current_dir<P: AsRef<Path>>(&mut self, dir: P) -> &mut Self {
        self.std.current_dir(dir);
        self
    }

    /// Sets the child's standard input. By default it is this process's.
    pub fn stdin<T: Into<Stdio>>(&mut self, source: T) -> &mut Self {
        self.std.stdin(source);
        self
    }

    /// Sets the child's standard output. By default it is this process's.
    pub fn stdout<T: Into<Stdio>>(&mut self, target: T) -> &mut Self {
        self.std.stdout(target);
        self
    }

    /// Sets the child's standard error. By default it is this process's.
    pub fn stderr<T: Into<Stdio>>(&mut self, target: T) -> &mut Self {
        self.std.stderr(target);
        self
    }

    /// Whether dropping the [`Child`], or a future that owns it, kills the process. Off by default.
    ///
    /// The drop does not wait for the process to end, and does not reach the child's own children.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Self {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// The setting of [`kill_on_drop`](Self::kill_on_drop).
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// Starts the child. As in the standard library, the call blocks until the program is loaded.
    ///
    /// If its pipes cannot be registered, as when the runtime has shut down, the child is killed.
    ///
    /// # On Linux
    ///
    /// The calling thread makes the fork, so the child inherits from it, and it may trace the
    /// child. A parent-death signal (`PR_SET_PDEATHSIG`) comes when that *thread* ends. A runtime's
    /// thread does not retire while it has a child, but it does end when the runtime shuts down.
    pub fn spawn(&mut self) -> io::Result<Child> {
        Child::new(os::Process::spawn(&mut self.std)?, self.kill_on_drop)
    }

    /// Starts the child at once, and gives a future of its exit status. Any pipes are closed.
    ///
    /// It is not cancel-safe: the status is lost, and the child is treated as a dropped [`Child`].
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        let child = self.spawn();
        async move {
            let mut child = child?;
            // Nobody could read them, so the child would block once they were full.
            (child.stdout, child.stderr) = (None, None);
            child.wait().await
        }
    }

    /// Starts the child at once, and gives a future of all that it prints and its exit status.
    ///
    /// Unlike the standard library's, it always sets stdout and stderr to pipes, and stdin is
    /// inherited by default. It is not cancel-safe: see [`Child::wait_with_output`].
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        let child = self.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        async move { child?.wait_with_output().await }
    }
}

impl From<process::Command> for Command {
    fn from(std: process::Command) -> Self {
        Self { std, kill_on_drop: false }
    }
}
