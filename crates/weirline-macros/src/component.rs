//! The expression that makes a component, the same for functions, methods and closures.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, PatType, Result, ReturnType};

use crate::argument::Argument;
use crate::{Role, local};

pub struct Component {
    role: Role,
    arguments: Vec<Argument>,
    is_async: bool,
    /// Where errors about the returned type point.
    returns: Span,
    /// Where errors about the whole component point.
    name: Span,
}

/// Where a returned type has a reference with no lifetime. In `dyn Fn(&T)` that is no borrow.
fn first_borrow(tokens: TokenStream) -> Option<Span> {
    let tokens = Vec::from_iter(tokens);
    let is = |at: usize, mark| matches!(tokens.get(at), Some(TokenTree::Punct(p)) if p.as_char() == mark);
    if tokens.iter().any(|token| matches!(token, TokenTree::Ident(word) if word == "dyn" || word == "fn" || word == "impl")) {
        return None;
    }
    tokens.iter().enumerate().find_map(|(at, token)| match token {
        TokenTree::Group(group) => first_borrow(group.stream()),
        _ => (is(at, '&') && !is(at + 1, '\'')).then(|| token.span()),
    })
}

impl Component {
    pub fn take<'a>(
        role: Role,
        arguments: impl Iterator<Item = &'a mut PatType>,
        is_async: bool,
        returns: &ReturnType,
        name: Span,
    ) -> Result<Self> {
        let mut taken: Vec<Argument> = Vec::new();
        for written in arguments {
            let argument = Argument::take(role, written)?;
            if argument.input().is_some() && taken.iter().any(|other| other.input().is_some()) {
                return Err(Error::new_spanned(written, "there is one input: ask for it once"));
            }
            taken.push(argument);
        }
        if let Some(borrow) = first_borrow(returns.to_token_stream()) {
            let message = "a result outlives the call, so it cannot borrow: return an owned value, \
                           such as a `String`, or write `&'static`";
            return Err(Error::new(borrow, message));
        }
        let returns = match returns {
            ReturnType::Type(_, ty) => ty.span(),
            ReturnType::Default => name,
        };
        Ok(Self { role, arguments: taken, is_async, returns, name })
    }

    /// The type that says what the component needs of the pipeline's input.
    pub fn input(&self) -> TokenStream {
        match self.arguments.iter().find_map(Argument::input) {
            Some(ty) => quote!(::weirline::input::Input<#ty>),
            None => quote!(::weirline::input::AnyInput),
        }
    }

    /// `callee` is given a reference to `state`, and gives what to put before the arguments.
    pub fn expand(
        &self,
        state: impl ToTokens,
        callee: impl Fn(&syn::Ident) -> TokenStream,
    ) -> TokenStream {
        let [signature, call, owned, borrowed] = ["signature", "call", "owned", "state"].map(local);
        // An error at a hygienic name would point at the attribute, not at the returned type.
        let [fallibility, value, results, returned] =
            ["fallibility", "value", "results", "returned"]
                .map(|name| quote::format_ident!("__weirline_{name}", span = self.returns));
        let (role, input, callee) = (self.role.marker(), self.input(), callee(&borrowed));
        let (declare, supply): (Vec<_>, Vec<_>) = self
            .arguments
            .iter()
            .enumerate()
            .map(|(at, argument)| argument.expand(self.role, at))
            .unzip();
        let never = self.arguments.iter().map(|_| quote!(::weirline::__expansion::never()));

        let span = self.returns;
        let x = quote_spanned!(span=> ::weirline::__expansion);
        let declare_returned = match self.role {
            Role::Initializer => quote_spanned!(span=> #x::one(#value, &mut #signature)),
            Role::Step => quote_spanned!(span=> #value.results(&mut #signature)),
            Role::Sink => quote_spanned!(span=> #x::nothing(#value, &mut #signature)),
        };
        let (awaited, wait) = match self.is_async {
            true => (quote!(.awaited()), quote!(.await)),
            false => Default::default(),
        };
        let batch = quote_spanned!(span=> #results.batch(#fallibility.check(#returned)?));
        let body = quote! {
            let #returned = #callee(#(#supply),*) #wait;
            ::core::result::Result::Ok(#batch)
        };
        let make = match self.is_async {
            true => quote_spanned! {self.name=>
                ::weirline::__expansion::asynchronous::<#role, #input, _, _>(#signature, #owned, move |#borrowed, #call| {
                    ::std::boxed::Box::pin(async move { #body })
                })
            },
            false => quote_spanned! {self.name=>
                ::weirline::__expansion::blocking::<#role, #input, _, _>(#signature, #owned, move |#borrowed, #call| { #body })
            },
        };
        quote! {{
            let #owned = #state;
            #[allow(unused_imports, unreachable_code, clippy::all, clippy::pedantic)]
            {
                use ::weirline::__expansion::{OtherwiseInfallible as _, OtherwiseOne as _, OtherwiseResult as _};
                let mut #signature = ::weirline::__expansion::Signature::default();
                #(#declare)*
                let #borrowed = &#owned;
                let (#fallibility, #value) =
                    ::weirline::__expansion::returned_by(move || #callee(#(#never),*)) #awaited .fallibility();
                let #results = #declare_returned;
                #make
            }
        }}
    }
}
