//! What goes between the attribute's parentheses.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, Expr, LitInt, LitStr, Path, Result, Token};

/// The limit that `Builder::build` enforces, repeated here to fail at compile time.
const MAX_PROCS: usize = 1024;

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) procs: Option<usize>,
    pub(crate) krate: Option<Path>,
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|meta| options.add(&meta)).parse2(tokens)?;
        Ok(options)
    }

    fn add(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        let name = meta.path.get_ident().map(ToString::to_string);
        let repeated = match name.as_deref() {
            Some("procs") => self.procs.replace(procs(meta)?).is_some(),
            Some("crate") => self.krate.replace(krate(meta)?).is_some(),
            Some("worker_threads") => {
                return Err(meta.error("gpm calls this option `procs`, as in `procs = 4`"));
            }
            _ => return Err(meta.error("unknown option; the options are `procs` and `crate`")),
        };
        if repeated {
            return Err(Error::new_spanned(&meta.path, "this option is set twice"));
        }
        Ok(())
    }
}

fn procs(meta: &ParseNestedMeta) -> Result<usize> {
    let expected = format!("`procs` takes an integer from 1 to {MAX_PROCS}, as in `procs = 4`");
    value(meta, &expected, |tokens| {
        let procs = syn::parse2::<LitInt>(tokens).ok()?.base10_parse().ok()?;
        (1..=MAX_PROCS).contains(&procs).then_some(procs)
    })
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
