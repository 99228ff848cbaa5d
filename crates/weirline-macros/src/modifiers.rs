//! The modifiers in an attribute, which become calls of the methods of the same names.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Result, Token, Type, parenthesized};

use crate::Role;

/// How a modifier is written.
#[derive(Clone, Copy)]
enum Form {
    Flag,
    Value,
    Values,
    Types,
}

const ANY: &[Role] = &[Role::Initializer, Role::Step, Role::Sink];
const STEP: &[Role] = &[Role::Step];

const MODIFIERS: &[(&str, Form, &[Role])] = &[
    ("id", Form::Value, ANY),
    ("named", Form::Value, STEP),
    ("makes", Form::Types, STEP),
    ("only", Form::Types, STEP),
    ("when", Form::Value, STEP),
    ("when_present", Form::Value, STEP),
    ("when_equals", Form::Values, STEP),
    ("pinned", Form::Flag, STEP),
    ("unpinned", Form::Flag, STEP),
    ("optional", Form::Flag, STEP),
    ("required", Form::Flag, STEP),
    ("after", Form::Value, STEP),
    ("evaluator", Form::Value, STEP),
    ("background", Form::Flag, &[Role::Sink]),
    ("offload", Form::Flag, ANY),
    ("on_error", Form::Value, ANY),
    ("fallback", Form::Value, ANY),
    ("wrap", Form::Value, ANY),
];

/// Sets the default id and the attribute's modifiers on `component`.
pub fn apply(
    role: Role,
    attribute: TokenStream,
    id: &str,
    component: TokenStream,
) -> Result<TokenStream> {
    let mut part = quote!(::weirline::Component::with_id(#component, #id));
    let known = || MODIFIERS.iter().filter(|(_, _, roles)| roles.contains(&role));
    let parser = syn::meta::parser(|meta| {
        let Some((name, form, _)) = known().find(|(name, ..)| meta.path.is_ident(name)) else {
            let names = Vec::from_iter(known().map(|(name, ..)| *name)).join(", ");
            return Err(
                meta.error(format!("not a modifier of `#[{}]`, which takes: {names}", role.name()))
            );
        };
        let span = meta.path.require_ident()?.span();
        let method = Ident::new(if *name == "id" { "with_id" } else { name }, span);
        let method = quote_spanned!(span=> ::weirline::Component::#method);
        let inside;
        part = match form {
            Form::Flag => quote!(#method(#part)),
            Form::Value => {
                let value: Expr = meta.value()?.parse()?;
                quote!(#method(#part, #value))
            }
            Form::Values => {
                parenthesized!(inside in meta.input);
                let values = Punctuated::<Expr, Token![,]>::parse_terminated(&inside)?;
                quote!(#method(#part, #values))
            }
            Form::Types => {
                parenthesized!(inside in meta.input);
                let types = Punctuated::<Type, Token![,]>::parse_terminated(&inside)?;
                types.iter().fold(part.clone(), |part, ty| quote!(#method::<#ty>(#part)))
            }
        };
        Ok(())
    });
    parser.parse2(attribute)?;
    Ok(quote!(::weirline::__expansion::declared(#part)))
}
