//! Takes a row's samples, each in a fresh process.

use std::env;
use std::process::Command;

use anyhow::{Context, Result};

use crate::children::{Crowd, output_within};
use crate::cli::{Sizing, SuiteArgs};
use crate::contender::Contender;
use crate::go::Go;
use crate::report::{Cell, Line, number};
use crate::row::{Row, Setup};
use crate::sample::{Sample, median};
use crate::spin::SpinRate;
use crate::workloads::Workload;

pub struct Runner<'a> {
    args: &'a SuiteArgs,
    sizing: Sizing,
    go: Option<Go>,
}

/// One contender's samples of one row.
struct Series {
    contender: Contender,
    samples: Vec<Sample>,
    baseline: Vec<Sample>,
    failed: bool,
}

impl<'a> Runner<'a> {
    pub fn new(args: &'a SuiteArgs) -> Result<Self> {
        let wants_go = args.only.contains(&Contender::Go);
        let go = if wants_go { Go::build()? } else { None };
        if wants_go && go.is_none() {
            eprintln!("`go` is not on the PATH, so Go is left out");
        }
        let mut sizing = args.sizing;
        sizing.spin_rate.get_or_insert_with(|| SpinRate::measure().0);
        Ok(Self { args, sizing, go })
    }

    /// Gives a line for each of the row's figures. A contender that fails does not stop the rest.
    pub fn measure<'r>(&self, row: &'r Row) -> Vec<Line<'r>> {
        let mut all: Vec<_> = Contender::ALL
            .into_iter()
            .filter(|&contender| self.enters(contender, row.workload))
            .map(|contender| Series {
                contender,
                samples: Vec::new(),
                baseline: Vec::new(),
                failed: false,
            })
            .collect();

        // The machine's speed drifts, so the contenders take turns, and take turns going first.
        for round in 0..self.args.samples.get() {
            for turn in 0..all.len() {
                let index = (round + turn) % all.len();
                let series = &mut all[index];
                if !series.failed
                    && let Err(error) = self.extend(series, row)
                {
                    eprintln!("\n{} failed on {}: {error:#}", row.name, series.contender);
                    series.failed = true;
                }
            }
            eprint!(".");
        }
        eprintln!();

        let lines = row.figures.iter().map(|figure| {
            let cells =
                all.iter().map(|series| (series.contender, series.summarise(figure.metric)));
            Line { row, figure, cells: cells.collect() }
        });
        lines.collect()
    }

    fn enters(&self, contender: Contender, workload: &Workload) -> bool {
        match contender {
            _ if workload.is_gpm_only && contender != Contender::Gpm => false,
            Contender::Go => self.go.as_ref().is_some_and(|go| go.has(workload)),
            _ => self.args.only.contains(&contender),
        }
    }

    fn extend(&self, series: &mut Series, row: &Row) -> Result<()> {
        series.samples.push(self.sample(series.contender, row, row.setup)?);
        if let Some(setup) = row.baseline {
            series.baseline.push(self.sample(series.contender, row, setup)?);
        }
        Ok(())
    }

    fn sample(&self, contender: Contender, row: &Row, setup: Setup) -> Result<Sample> {
        let sizing = Sizing {
            procs: setup.procs.unwrap_or(self.sizing.procs),
            scale: self.sizing.scale * setup.scale,
            ..self.sizing
        };
        let params = sizing.params(row.workload);
        let mut command = match (contender, &self.go) {
            (Contender::Go, Some(go)) => go.command(row.workload, params)?,
            _ => {
                let mut command = Command::new(env::current_exe()?);
                command
                    .args(["sample", row.workload.name, &contender.to_string()])
                    .arg(format!("--procs={}", sizing.procs))
                    .arg(format!("--scale={}", sizing.scale))
                    .arg(format!("--seconds={}", sizing.seconds.as_secs_f64()))
                    .arg(format!("--spin-rate={}", params.spin.0));
                command
            }
        };
        let _crowd = Crowd::gather(setup, self.args.timeout)?;
        let sample: Sample = output_within(self.args.timeout, &mut command)?.parse()?;
        for metric in row.figures.iter().map(|figure| figure.metric) {
            sample.get(metric).with_context(|| format!("the sample has no `{metric}`"))?;
        }
        Ok(sample)
    }
}

impl Series {
    /// Also shows the spread, which the table leaves out.
    fn summarise(&self, metric: &str) -> Cell {
        if self.failed {
            return Cell::Failed;
        }
        let median_of = |samples: &[Sample], note| {
            let mut values: Vec<_> = samples.iter().filter_map(|s| s.get(metric)).collect();
            let median = median(&mut values);
            eprintln!(
                "    {:<5} {:>9} {metric}{note}  ({} to {})",
                self.contender,
                number(median),
                number(values[0]),
                number(values[values.len() - 1]),
            );
            median
        };
        let mut figure = median_of(&self.samples, "");
        if !self.baseline.is_empty() {
            figure /= median_of(&self.baseline, " in the baseline");
        }
        Cell::Figure(figure)
    }
}
