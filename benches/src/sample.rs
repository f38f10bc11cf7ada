//! What goes into one run of a workload, and what comes out.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;

use crate::spin::SpinRate;

#[derive(Clone, Copy)]
pub struct Params {
    pub procs: usize,
    /// How many tasks, pairs or connections.
    pub size: usize,
    /// How long a workload that can repeat is measured for.
    pub time: Duration,
    pub spin: SpinRate,
}

impl Params {
    pub fn warm_up(self) -> Duration {
        self.time / 5
    }

    /// A mostly idle runtime needs a longer look to show its cost.
    pub fn quiet_time(self) -> Duration {
        self.time * 2
    }
}

/// Named measurements. As text, which is how a child reports them, each is a `name value` line.
#[derive(Default)]
pub struct Sample(Vec<(String, f64)>);

impl Sample {
    pub fn of(metric: &str, value: f64) -> Self {
        Self::default().and(metric, value)
    }

    pub fn and(mut self, metric: &str, value: f64) -> Self {
        self.0.push((metric.to_owned(), value));
        self
    }

    pub fn get(&self, metric: &str) -> Option<f64> {
        let found = self.0.iter().find(|(name, _)| name == metric);
        found.map(|&(_, value)| value)
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(metric, value)| writeln!(f, "{metric} {value:.4}"))
    }
}

impl FromStr for Sample {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        text.lines().try_fold(Self::default(), |sample, line| {
            line.split_once(' ')
                .and_then(|(metric, value)| Some(sample.and(metric, value.parse().ok()?)))
                .with_context(|| format!("expected `name value`, found `{line}`"))
        })
    }
}

/// Sorts `values`, which must not be empty, and gives their median.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
