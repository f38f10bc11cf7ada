//! What goes between the attribute's parentheses.

use std::ops::RangeInclusive;

use crate::expand::Entry;
use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, Expr, LitBool, LitInt, LitStr, Path, Result, Token};

/// The limit that `Builder::build` enforces, repeated here to fail at compile time.
const MAX_PROCS: usize = 1024;

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) procs: Option<usize>,
    pub(crate) current_thread: bool,
    pub(crate) start_paused: Option<bool>,
    seed: Option<u64>,
    seeds: Option<u64>,
    pub(crate) krate: Option<Path>,
}

impl Options {
    pub(crate) fn parse(entry: Entry, tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            options.add(entry, &meta)?;
            // Checked after each option, so that the error points at the one that conflicts.
            options.conflict().map_or(Ok(()), |reason| Err(Error::new_spanned(meta.path, reason)))
        });
        parser.parse2(tokens)?;
        Ok(options)
    }

    /// The seeds to try, if this is a seeded test.
    pub(crate) fn seeds(&self) -> Option<RangeInclusive<u64>> {
        let first = self.seed.or(self.seeds.and(Some(0)))?;
        Some(first..=first + (self.seeds.unwrap_or(1) - 1))
    }

    fn add(&mut self, entry: Entry, meta: &ParseNestedMeta) -> Result<()> {
        let name = meta.path.get_ident().map(ToString::to_string).unwrap_or_default();
        let repeated = match name.as_str() {
            "procs" => self.procs.replace(procs(meta)?).is_some(),
            "current_thread" => std::mem::replace(&mut self.current_thread, flag(meta)?),
            "start_paused" => self.start_paused.replace(start_paused(meta)?).is_some(),
            "seed" | "seeds" if entry == Entry::Main => {
                let message =
                    format!("`{name}` is for `#[gpm::test]`; elsewhere use `Builder::seed`");
                return Err(meta.error(message));
            }
            "seed" => self.seed.replace(seed(meta)?).is_some(),
            "seeds" => self.seeds.replace(seeds(meta)?).is_some(),
            "crate" => self.krate.replace(krate(meta)?).is_some(),
            "worker_threads" => {
                return Err(meta.error("gpm calls this option `procs`, as in `procs = 4`"));
            }
            "flavor" => {
                return Err(
                    meta.error("write `current_thread` for one thread, or nothing for many")
                );
            }
            _ => {
                let seeds = if entry == Entry::Test { ", `seed`, `seeds`" } else { "" };
                let known = format!("`procs`, `current_thread`, `start_paused`{seeds} and `crate`");
                return Err(meta.error(format!("unknown option; the options are {known}")));
            }
        };
        if repeated {
            return Err(Error::new_spanned(&meta.path, "this option is set twice"));
        }
        Ok(())
    }

    fn conflict(&self) -> Option<String> {
        if let (Some(first), Some(count)) = (self.seed, self.seeds)
            && first.checked_add(count - 1).is_none()
        {
            return Some(format!("{count} seeds from {first} go past the last one, `u64::MAX`"));
        }
        let one_thread = [
            ("seed", self.seed.is_some()),
            ("seeds", self.seeds.is_some()),
            ("start_paused", self.start_paused == Some(true)),
            ("current_thread", self.current_thread),
        ];
        let (name, _) = one_thread.into_iter().find(|&(_, is_set)| is_set)?;
        self.procs.map(|_| format!("`{name}` runs every task on one thread; remove `procs`"))
    }
}

fn flag(meta: &ParseNestedMeta) -> Result<bool> {
    if meta.input.is_empty() || meta.input.peek(Token![,]) {
        return Ok(true);
    }
    Err(Error::new_spanned(&meta.path, "this option takes no value"))
}

fn start_paused(meta: &ParseNestedMeta) -> Result<bool> {
    let expected = "`start_paused` takes `true` or `false`, as in `start_paused = true`";
    value(meta, expected, |tokens| Some(syn::parse2::<LitBool>(tokens).ok()?.value))
}

fn seed(meta: &ParseNestedMeta) -> Result<u64> {
    value(meta, "`seed` takes a `u64`, as in `seed = 7`", integer)
}

fn seeds(meta: &ParseNestedMeta) -> Result<u64> {
    let expected = "`seeds` takes how many to try, at least 1, as in `seeds = 200`";
    value(meta, expected, |tokens| integer(tokens).filter(|&count| count > 0))
}

fn procs(meta: &ParseNestedMeta) -> Result<usize> {
    let expected = format!("`procs` takes an integer from 1 to {MAX_PROCS}, as in `procs = 4`");
    value(meta, &expected, |tokens| {
        integer(tokens)?.try_into().ok().filter(|procs| (1..=MAX_PROCS).contains(procs))
    })
}

fn integer(tokens: TokenStream) -> Option<u64> {
    syn::parse2::<LitInt>(tokens).ok()?.base10_parse().ok()
}

fn krate(meta: &ParseNestedMeta) -> Result<Path> {
    let expected = "`crate` takes a path in quotes, as in `crate = \"my_gpm\"`";
    value(meta, expected, |tokens| {
        let path = syn::parse2::<LitStr>(tokens).ok()?;
        path.parse_with(Path::parse_mod_style).ok()
    })
}

/// Reads `= value`. Every way of getting it wrong has the one message, which shows the right way.
fn value<T>(
    meta: &ParseNestedMeta,
    expected: &str,
    convert: impl FnOnce(TokenStream) -> Option<T>,
) -> Result<T> {
    let value = meta
        .input
        .parse::<Token![=]>()
        .and_then(|_| meta.input.parse::<Expr>())
        .map_err(|_| Error::new_spanned(&meta.path, expected))?;
    convert(quote::quote!(#value)).ok_or_else(|| Error::new_spanned(value, expected))
}
