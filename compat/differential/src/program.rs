//! A program's text: on each line a name and its `key=value` settings, nested by indentation.

use std::iter::Peekable;

/// The program lives as long as the process, so any task can hold a line.
pub type Line = &'static Node;

#[derive(Default)]
pub struct Node {
    pub number: usize,
    pub name: &'static str,
    settings: Vec<(&'static str, &'static str)>,
    pub children: Vec<Line>,
}

pub fn parse(text: &'static str) -> Line {
    let children = block(&mut (1..).zip(text.lines()).peekable(), "");
    Box::leak(Box::new(Node { children, ..Node::default() }))
}

fn block(
    lines: &mut Peekable<impl Iterator<Item = (usize, &'static str)>>,
    indent: &str,
) -> Vec<Line> {
    let mut nodes = Vec::new();
    while let Some((number, text)) = lines.next_if(|(_, text)| text.starts_with(indent)) {
        let mut words = text.split_whitespace();
        let name = words.next().expect("no line is blank");
        let settings = words.map(|word| word.split_once('=').expect("key=value")).collect();
        let children = block(lines, &format!("{indent}  "));
        nodes.push(&*Box::leak(Box::new(Node { number, name, settings, children })));
    }
    nodes
}

impl Node {
    /// A setting, which is empty if absent.
    pub fn word(&self, key: &str) -> &'static str {
        self.settings.iter().find(|setting| setting.0 == key).map_or("", |setting| setting.1)
    }

    /// A setting, which is zero if absent.
    pub fn count(&self, key: &str) -> usize {
        match self.word(key) {
            "" => 0,
            word => word.parse().expect("a number"),
        }
    }

    pub fn flag(&self, key: &str) -> bool {
        self.count(key) != 0
    }

    pub fn steps(&'static self) -> impl Iterator<Item = Line> + Clone {
        self.children.iter().copied()
    }

    /// The steps over and over, for an actor that goes on until its peers are done.
    pub fn steps_forever(&'static self) -> impl Iterator<Item = Line> {
        self.steps().cycle().chain(std::iter::repeat(self.blank("step")))
    }

    pub fn all(&'static self, name: &'static str) -> impl Iterator<Item = Line> {
        self.steps().filter(move |line| line.name == name)
    }

    /// The children with this name, or a blank one if there is none.
    pub fn at_least_one(&'static self, name: &'static str) -> Vec<Line> {
        let found: Vec<_> = self.all(name).collect();
        if found.is_empty() { vec![self.blank(name)] } else { found }
    }

    pub fn one(&'static self, name: &'static str) -> Line {
        self.at_least_one(name)[0]
    }

    fn blank(&self, name: &'static str) -> Line {
        Box::leak(Box::new(Node { number: self.number, name, ..Node::default() }))
    }

    /// A file of this line's own, in the working directory.
    pub fn path(&self) -> String {
        format!("file-{}", self.number)
    }

    pub fn unknown(&self) -> ! {
        panic!("line {}: `{}` does not belong here", self.number, self.name)
    }
}
