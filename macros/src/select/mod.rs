//! Expands `select!`. The polling is ordinary code in `gpm`; this only arranges the user's pieces.

mod parse;

use parse::{Branch, Select};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    match syn::parse2::<Select>(input) {
        Ok(select) => select.expand(),
        Err(error) => error.into_compile_error(),
    }
}

/// `quote!`, with local variables that the user's code can neither see nor shadow.
macro_rules! hygienic {
    ($($tokens:tt)*) => { quote_spanned!(Span::mixed_site()=> $($tokens)*) };
}

fn local(name: &str, index: usize) -> Ident {
    format_ident!("{name}_{index}", span = Span::mixed_site())
}

impl Select {
    fn expand(&self) -> TokenStream {
        let Self { gpm, is_biased, branches, default, otherwise } = self;
        if branches.is_empty() && default.is_none() {
            return quote!(#otherwise);
        }
        let support = hygienic!(#gpm::__private::select);
        let numbered = || branches.iter().enumerate();

        // Every guard runs before any future is made, since a future may borrow what one reads.
        let guards = numbered().map(|(index, branch)| branch.guard(index));
        let futures = numbered().map(|(index, branch)| branch.future(index));
        let leaves = numbered().map(|(index, branch)| branch.leaf(index, &support));
        let enabled = (0..branches.len()).map(|index| local("enabled", index));
        let tree = tree(0, branches.len(), &support);
        let has_default = default.is_some();

        let arms = numbered().map(|(index, Branch { cfg, pattern, handler, .. })| {
            let cfg = cfg.iter();
            let pattern = path_to(index, branches.len(), pattern, &support);
            hygienic!(#(#[cfg(#cfg)])* #support::Outcome::Won(#pattern) => #handler,)
        });
        let fallbacks = match (default, otherwise) {
            (Some(default), Some(otherwise)) => hygienic! {
                #support::Outcome::NoneReady => #default,
                #support::Outcome::AllDisabled => #otherwise,
            },
            (Some(default), None) => hygienic! {
                #support::Outcome::NoneReady | #support::Outcome::AllDisabled => #default,
            },
            (None, Some(otherwise)) => hygienic!(#support::Outcome::AllDisabled => #otherwise,),
            (None, None) => hygienic! {
                #support::Outcome::AllDisabled => {
                    ::core::panic!("all branches are disabled and there is no else branch")
                }
            },
        };

        hygienic!({
            #(#guards)*
            // The futures end with this block, so a handler may use what they borrowed.
            let mut outcome = {
                #(#futures)*
                #(#leaves)*
                let branches = ::core::pin::pin!(#tree);
                #support::Select::new(branches, [#(#enabled),*], #is_biased, #has_default).await
            };
            match outcome {
                #(#arms)*
                #fallbacks
                _ => ::core::unreachable!(),
            }
        })
    }
}

impl Branch {
    fn guard(&self, index: usize) -> TokenStream {
        let enabled = local("enabled", index);
        let value = match &self.guard {
            // As in Tokio, the guard is negated, so a `&bool` will do.
            Some(guard) => hygienic!(if !(#guard) { false } else { true }),
            None => hygienic!(true),
        };
        self.either(hygienic!(let #enabled = #value;), hygienic!(let #enabled = false;))
    }

    /// A `let` of its own keeps the temporary of a `&mut make_future()` alive.
    fn future(&self, index: usize) -> TokenStream {
        let (name, future) = (local("future", index), &self.future);
        let cfg = self.cfg.iter();
        hygienic!(#(#[cfg(#cfg)])* let #name = #future;)
    }

    fn leaf(&self, index: usize, support: &TokenStream) -> TokenStream {
        let (leaf, pattern) = (local("branch", index), &self.pattern);
        // If it is no future, the error points at the user's expression.
        let place = Span::mixed_site().located_at(self.future.span());
        let mut future = local("future", index);
        future.set_span(place);
        let future = quote_spanned!(place=> ::core::future::IntoFuture::into_future(#future));

        // A pattern moves nothing until its guard passes, and this guard never does. So any pattern
        // can be tried as written, and leaves the output whole for the handler's own `match`.
        // The diverging arm also gives a type to an output that has none, like `pending()`'s.
        let present = hygienic! {
            #[allow(unreachable_code, unreachable_patterns, unused_mut, unused_variables)]
            let #leaf = #support::Branch::new(#future, |mut output| {
                let mut fits = false;
                let output = match output {
                    #pattern if { fits = true; false } => ::core::unreachable!(),
                    output => output,
                };
                fits.then_some(output)
            });
        };
        self.either(present, hygienic!(let #leaf = #support::Absent;))
    }

    /// One of two statements, by whether `cfg` keeps the branch.
    fn either(&self, present: TokenStream, absent: TokenStream) -> TokenStream {
        match &self.cfg {
            Some(cfg) => hygienic!(#[cfg(#cfg)] #present #[cfg(not(#cfg))] #absent),
            None => present,
        }
    }
}

/// Pairs up `len` branches. The tree is balanced, to stay clear of the compiler's recursion limit.
fn tree(first: usize, len: usize, support: &TokenStream) -> TokenStream {
    match len {
        0 => hygienic!(#support::Absent),
        1 => {
            let leaf = local("branch", first);
            hygienic!(#leaf)
        }
        _ => {
            let left = tree(first, len / 2, support);
            let right = tree(first + len / 2, len - len / 2, support);
            hygienic!(#support::Pair::new(#left, #right))
        }
    }
}

/// Wraps `pattern` to match the output of leaf `index` in a [`tree`] of `len`.
fn path_to(index: usize, len: usize, pattern: &TokenStream, support: &TokenStream) -> TokenStream {
    let half = len / 2;
    if len == 1 {
        pattern.clone()
    } else if index < half {
        let inner = path_to(index, half, pattern, support);
        hygienic!(#support::Either::Left(#inner))
    } else {
        let inner = path_to(index - half, len - half, pattern, support);
        hygienic!(#support::Either::Right(#inner))
    }
}
