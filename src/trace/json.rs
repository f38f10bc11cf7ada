//! Events as the records of Chrome's trace format, one to a line.
//!
//! A busy runtime makes a million records a second, so they are pieced together from bytes. Only
//! strings go through a library. It is not `serde_json`, whose `PartialEq` impls for integers would
//! break type inference in programs that did not depend on it.

use std::panic::Location;
use std::ptr;

use json_writer::to_json_string;

use super::event::{Event, Origin, Task, Track, What};
use crate::base::clock::Nanos;

/// Characters of a name that are kept. It is repeated for each poll.
const LONGEST_NAME: usize = 200;

/// Sites that are kept ready as JSON.
const RECENT_SITES: usize = 251;

/// Text that is being appended to.
struct Text<'a>(&'a mut Vec<u8>);

impl Text<'_> {
    #[inline]
    fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    #[inline]
    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    #[inline]
    fn micros(&mut self, time: Nanos) -> &mut Self {
        let digit = |unit| b'0' + (time / unit % 10) as u8;
        self.number(time / 1000).0.extend_from_slice(&[b'.', digit(100), digit(10), digit(1)]);
        self
    }

    fn name(&mut self, name: &str) -> &mut Self {
        let cut = name.char_indices().nth(LONGEST_NAME).map_or(name.len(), |(cut, _)| cut);
        self.raw(&to_json_string(&name[..cut]))
    }

    #[inline]
    fn begin(&mut self, phase: &str, track: Track, time: Nanos) -> &mut Self {
        self.raw(r#"{"ph":""#).raw(phase).raw(r#"","pid":1,"tid":"#).number(track);
        self.raw(r#","ts":"#).micros(time)
    }
}

pub(super) fn track_name(out: &mut Vec<u8>, track: Track, name: &str) {
    let mut text = Text(out);
    text.raw(r#"{"ph":"M","pid":1,"tid":"#).number(track);
    text.raw(r#","name":"thread_name","args":{"name":"#).name(name).raw("}},\n");
}

/// The last record and the bracket. The count is in the title too, where a viewer shows it.
pub(super) fn ending(out: &mut Vec<u8>, dropped: u64) {
    let mut text = Text(out);
    text.raw(r#"{"ph":"M","pid":1,"tid":0,"name":"process_name","args":{"name":"gpm"#);
    if dropped > 0 {
        text.raw(", ").number(dropped).raw(" events dropped");
    }
    text.raw(r#"","dropped_events":"#).number(dropped).raw("}}\n]\n");
}

pub(super) struct Encoder {
    started: Nanos,
    arrows: u64,
    /// A site's address picks its place.
    recent_sites: [(usize, String); RECENT_SITES],
}

impl Encoder {
    pub(super) fn new(started: Nanos) -> Self {
        let recent_sites = std::array::from_fn(|_| (0, String::new()));
        Self { started, arrows: 0, recent_sites }
    }

    pub(super) fn event(&mut self, out: &mut Vec<u8>, event: &Event, is_unfinished: bool) {
        let text = &mut Text(out);
        let start = event.start.saturating_sub(self.started);
        match event.what {
            What::Steal { .. } | What::Retake { .. } => {
                text.begin("i", event.track, start).raw(r#","s":"t""#)
            }
            _ => text
                .begin("X", event.track, start)
                .raw(r#","dur":"#)
                .micros(event.end - event.start),
        };
        if is_unfinished {
            text.raw(r#","cat":"unfinished""#);
        }
        text.raw(r#","name":"#);
        match &event.what {
            What::Poll(task, _) => self.poll(text, task),
            What::Held(task) => self.about(text.raw(r#""blocked","args":{"#), task).raw("}"),
            What::BlockOn => text.raw(r#""block_on""#),
            What::Wake => text.raw(r#""wake""#),
            What::Steal { victim, tasks } => {
                text.raw(r#""steal","args":{"from":"P"#).number(*victim);
                text.raw(r#"","tasks":"#).number(*tasks).raw("}")
            }
            What::Retake { task, slept } => {
                text.raw(r#""retake","args":{"#);
                if let Some(task) = task {
                    self.about(text, task).raw(",");
                }
                text.raw(if *slept { r#""slept":true}"# } else { r#""slept":false}"# })
            }
        }
        .raw("},\n");
        if let What::Poll(_, Some(origin)) = event.what {
            self.arrow(text, origin, event);
        }
    }

    fn poll<'t, 'a>(&mut self, text: &'t mut Text<'a>, task: &Task) -> &'t mut Text<'a> {
        let site = self.site(task.site);
        match &task.name {
            Some(name) => text.name(name).raw(r#","args":{"site":"#).raw(site).raw(r#","id":"#),
            None => text.raw(site).raw(r#","args":{"id":"#),
        };
        text.number(task.id).raw("}")
    }

    fn about<'t, 'a>(&mut self, text: &'t mut Text<'a>, task: &Task) -> &'t mut Text<'a> {
        if let Some(name) = &task.name {
            text.raw(r#""task":"#).name(name).raw(",");
        }
        text.raw(r#""site":"#).raw(self.site(task.site)).raw(r#","id":"#).number(task.id)
    }

    fn arrow(&mut self, text: &mut Text<'_>, origin: Origin, poll: &Event) {
        // An earlier recording may have left it.
        let Some(woken) = origin.time_before(poll.start).checked_sub(self.started) else { return };
        self.arrows += 1;
        text.begin("s", origin.track(), woken);
        text.raw(r#","cat":"g","name":"wake","id":"#).number(self.arrows).raw("},\n");
        text.begin("f", poll.track, poll.start - self.started);
        text.raw(r#","bp":"e","cat":"g","name":"wake","id":"#).number(self.arrows).raw("},\n");
    }

    fn site(&mut self, site: &'static Location<'static>) -> &str {
        let address = ptr::from_ref(site).addr();
        let recent = &mut self.recent_sites[address / size_of::<Location<'_>>() % RECENT_SITES];
        if recent.0 != address {
            *recent = (address, to_json_string(&format!("{}:{}", site.file(), site.line())));
        }
        &recent.1
    }
}
