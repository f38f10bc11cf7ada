//! Reads a timeline as a viewer would, and fails on whatever one could not draw.

use serde_json::Value;
use std::collections::HashMap;
use std::path::Path;

#[derive(Clone, Debug)]
pub struct Slice {
    pub name: String,
    pub track: String,
    /// In nanoseconds.
    pub start: u64,
    pub end: u64,
    pub args: Value,
    pub is_unfinished: bool,
}

impl Slice {
    pub fn is_poll_of(&self, id: gpm::task::Id) -> bool {
        self.name != "blocked" && self.args["id"].as_u64() == id.to_string().parse().ok()
    }
}

pub struct Timeline {
    pub tracks: Vec<String>,
    pub slices: Vec<Slice>,
    pub marks: Vec<Slice>,
    pub dropped: u64,
    /// The slices at the tail and at the head of each.
    arrows: Vec<[Option<usize>; 2]>,
}

impl Timeline {
    #[track_caller]
    pub fn read(path: &Path) -> Self {
        Self::try_read(path).expect("the file is a JSON array")
    }

    /// `None` if it is not JSON, as when it is read in the middle of a write.
    pub fn try_read(path: &Path) -> Option<Self> {
        let records: Vec<Value> = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
        let with = |key: &'static str, value: &'static str| {
            records.iter().filter(move |record| record[key] == value)
        };
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let nanos = |value: &Value| (value.as_f64().unwrap_or(0.0) * 1e3).round() as u64;
        let tid = |record: &Value| record["tid"].as_u64().unwrap();
        let tracks: HashMap<_, _> = with("ph", "M")
            .filter(|record| record["name"] == "thread_name")
            .map(|record| (tid(record), text(&record["args"]["name"])))
            .collect();
        let slice = |record: &Value| Slice {
            name: text(&record["name"]),
            track: tracks[&tid(record)].clone(),
            start: nanos(&record["ts"]),
            end: nanos(&record["ts"]) + nanos(&record["dur"]),
            args: record["args"].clone(),
            is_unfinished: record["cat"] == "unfinished",
        };

        let mut slices: Vec<_> =
            with("ph", "X").map(|record| (tid(record), slice(record))).collect();
        slices.sort_by_key(|(tid, slice)| (*tid, slice.start, std::cmp::Reverse(slice.end)));
        assert_nested(&slices);

        let around = |record: &Value| {
            let (track, time) = (tid(record), nanos(&record["ts"]));
            let begun = slices.partition_point(|(tid, slice)| (*tid, slice.start) <= (track, time));
            slices[..begun].iter().rposition(|(tid, slice)| *tid == track && time <= slice.end)
        };
        let heads: HashMap<_, _> =
            with("ph", "f").map(|head| (head["id"].as_u64(), head)).collect();
        assert_eq!(heads.len(), with("ph", "s").count());
        let arrows = with("ph", "s").map(|tail| {
            let head = heads[&tail["id"].as_u64()];
            assert!(nanos(&tail["ts"]) <= nanos(&head["ts"]), "an arrow points back in time");
            [tail, head].map(around)
        });
        let arrows: Vec<_> = arrows.collect();
        let last = records.last().filter(|record| record["ph"] == "M");
        Some(Self {
            tracks: tracks.values().cloned().collect(),
            marks: with("ph", "i").map(slice).collect(),
            dropped: last.map_or(0, |last| last["args"]["dropped_events"].as_u64().unwrap()),
            slices: slices.into_iter().map(|(_, slice)| slice).collect(),
            arrows,
        })
    }

    /// In the order of their starts.
    pub fn named(&self, name: &str) -> Vec<&Slice> {
        let mut found: Vec<_> = self.slices.iter().filter(|slice| slice.name == name).collect();
        found.sort_by_key(|slice| slice.start);
        found
    }

    /// The slice at the tail of each arrow to one called `name`, in the order of their heads.
    pub fn wakers_of(&self, name: &str) -> Vec<&Slice> {
        let mut arrows: Vec<_> = self.arrows().filter(|[_, head]| head.name == name).collect();
        arrows.sort_by_key(|[_, head]| head.start);
        arrows.into_iter().map(|[tail, _]| tail).collect()
    }

    pub fn arrows(&self) -> impl Iterator<Item = [&Slice; 2]> {
        let slice = |end: Option<usize>| &self.slices[end.expect("an arrow ends in a slice")];
        self.arrows.iter().map(move |ends| ends.map(slice))
    }
}

fn assert_nested(sorted: &[(u64, Slice)]) {
    for track in sorted.chunk_by(|a, b| a.0 == b.0) {
        let mut open: Vec<&Slice> = Vec::new();
        for (_, slice) in track {
            open.retain(|outer| outer.end > slice.start);
            assert!(open.iter().all(|outer| slice.end <= outer.end), "{slice:?} overlaps {open:?}");
            open.push(slice);
        }
    }
}
