//! The grammar of `select!`.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, Pat, Result, Token, token};

syn::custom_keyword!(biased);

const SHAPE: &str = "a branch is `pattern = future => handler`";

pub(super) struct Select {
    /// The path to `gpm`, from the `macro_rules!` front.
    pub(super) gpm: TokenTree,
    pub(super) is_biased: bool,
    pub(super) branches: Vec<Branch>,
    pub(super) default: Option<TokenStream>,
    pub(super) otherwise: Option<TokenStream>,
}

pub(super) struct Branch {
    /// The `cfg` predicate under which the branch exists.
    pub(super) cfg: Option<TokenStream>,
    pub(super) pattern: TokenStream,
    pub(super) future: TokenStream,
    pub(super) guard: Option<TokenStream>,
    pub(super) handler: TokenStream,
}

impl Parse for Select {
    fn parse(input: ParseStream) -> Result<Self> {
        let gpm = input.parse()?;
        let is_biased = is_at_biased(input);
        if is_biased {
            input.parse::<biased>()?;
            input.parse::<Token![;]>()?;
        }
        if input.is_empty() {
            let message = "`select!` needs a branch; to wait for ever, use `std::future::pending`";
            return Err(Error::new(Span::call_site(), message));
        }
        let mut select = Self { gpm, is_biased, branches: vec![], default: None, otherwise: None };
        while !input.is_empty() {
            select.add(input)?;
        }
        Ok(select)
    }
}

impl Select {
    fn add(&mut self, input: ParseStream) -> Result<()> {
        if is_at_biased(input) {
            return Err(input.error("`biased;` goes once, before the first branch"));
        }
        let attrs = input.call(Attribute::parse_outer)?;
        let fallback = if input.peek(Token![else]) {
            &mut self.otherwise
        } else if input.peek(Token![default]) && is_keyword_here(input) {
            &mut self.default
        } else {
            self.branches.push(Branch::parse(cfg(&attrs)?, input)?);
            return Ok(());
        };

        let keyword: TokenTree = input.parse()?;
        if let Some(attr) = attrs.first() {
            return Err(Error::new_spanned(attr, format!("`{keyword}` takes no attribute")));
        }
        if fallback.is_some() {
            let message = format!("`select!` can have only one `{keyword}`");
            return Err(Error::new_spanned(keyword, message));
        }
        expect::<Token![=>]>(input, &format!("expected `=>`, as in `{keyword} => handler`"))?;
        *fallback = Some(handler(input)?);
        Ok(())
    }
}

impl Branch {
    fn parse(cfg: Option<TokenStream>, input: ParseStream) -> Result<Self> {
        let pattern = verbatim(input, Pat::parse_multi_with_leading_vert)?.collect();
        if input.peek(Token![=>]) || !input.peek(Token![=]) {
            return Err(input.error(format!("expected `=`; {SHAPE}")));
        }
        input.parse::<Token![=]>()?;
        let future = expression(input)?;

        if input.peek(Token![if]) {
            return Err(input.error("a guard follows a comma: `pattern = future, if condition`"));
        }
        let mut guard = None;
        if input.peek(Token![,]) && input.peek2(Token![if]) {
            input.parse::<Token![,]>()?;
            input.parse::<Token![if]>()?;
            guard = Some(expression(input)?);
        }
        expect::<Token![=>]>(input, &format!("expected `=>`; {SHAPE}"))?;
        Ok(Self { cfg, pattern, future, guard, handler: handler(input)? })
    }
}

fn is_at_biased(input: ParseStream) -> bool {
    input.peek(biased) && input.peek2(Token![;])
}

/// `default` may also begin a pattern, as a variable or a module.
fn is_keyword_here(input: ParseStream) -> bool {
    input.peek2(Token![=>]) || input.peek2(Token![,]) || input.peek2(Token![if])
}

fn cfg(attrs: &[Attribute]) -> Result<Option<TokenStream>> {
    let mut predicates = Vec::new();
    for attr in attrs {
        if !attr.path().is_ident("cfg") {
            return Err(Error::new_spanned(attr, "a branch takes no attribute but `#[cfg(..)]`"));
        }
        predicates.push(&attr.meta.require_list()?.tokens);
    }
    Ok((!predicates.is_empty()).then(|| quote!(all(#(all(#predicates)),*))))
}

/// A block, or an expression and its comma.
fn handler(input: ParseStream) -> Result<TokenStream> {
    let goes_on = input.peek2(Token![?]) || input.peek2(Token![.]) && !input.peek2(Token![..]);
    if input.peek(token::Brace) && !goes_on {
        let block: TokenTree = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        return Ok(block.into());
    }
    let handler = expression(input)?;
    if !input.is_empty() {
        expect::<Token![,]>(input, "expected `,` after a handler that is not a block")?;
    }
    Ok(handler)
}

fn expect<T: Parse>(input: ParseStream, message: &str) -> Result<T> {
    input.parse().map_err(|error| Error::new(error.span(), message))
}

fn expression(input: ParseStream) -> Result<TokenStream> {
    let tokens = verbatim(input, Expr::parse)?;
    Ok(if tokens.len() == 1 { tokens.collect() } else { tokens.map(keep_precedence).collect() })
}

/// The tokens that `parser` accepts, untouched. Printing its syntax tree instead would rebuild the
/// invisible groups around an outer macro's `$fragments`, and the compiler ignores rebuilt ones.
fn verbatim<T>(
    input: ParseStream,
    parser: fn(ParseStream) -> Result<T>,
) -> Result<impl ExactSizeIterator<Item = TokenTree> + use<T>> {
    let mut cursor = input.cursor();
    parser(input)?;
    let mut tokens = Vec::new();
    while cursor < input.cursor()
        && let Some((token, rest)) = cursor.token_tree()
    {
        tokens.push(token);
        cursor = rest;
    }
    Ok(tokens.into_iter())
}

/// The outermost groups are rebuilt regardless, so `$sum * 2` needs real parentheses.
fn keep_precedence(token: TokenTree) -> TokenTree {
    let TokenTree::Group(group) = &token else { return token };
    if group.delimiter() != Delimiter::None {
        return token;
    }
    // `&T` is an expression too, but may be here as a type, where parentheses do no harm.
    match syn::parse2(group.stream()) {
        Ok(
            Expr::Binary(_)
            | Expr::Cast(_)
            | Expr::Closure(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Unary(_),
        ) => Group::new(Delimiter::Parenthesis, group.stream()).into(),
        _ => token,
    }
}
