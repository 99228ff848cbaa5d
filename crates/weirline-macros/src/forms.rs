//! The three ways to write a component: a function, a method and a closure.

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Error, ExprClosure, FnArg, GenericParam, ImplItem, Item, ItemFn, ItemImpl, Pat, ReceiverKind,
    Result, Signature, Type,
};

use crate::component::Component;
use crate::{Role, modifiers};

pub fn item(role: Role, attribute: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = syn::parse2(item).and_then(|item| match item {
        Item::Fn(item) => {
            let stand_in = stand_in(role, &item);
            function(role, attribute, item).or_else(|error| {
                let error = error.into_compile_error();
                Ok(quote!(#error #stand_in))
            })
        }
        Item::Impl(item) => method(role, attribute, item),
        other => Err(Error::new_spanned(
            other,
            format!(
                "`#[{}]` goes on a function, or on an `impl` block with a method `run`",
                role.name()
            ),
        )),
    });
    expanded.unwrap_or_else(Error::into_compile_error)
}

/// Takes the place of a refused function, so that its uses cause no further errors.
fn stand_in(role: Role, item: &ItemFn) -> TokenStream {
    let (visibility, name, role) = (&item.vis, &item.sig.ident, role.marker());
    quote! {
        #[allow(dead_code)]
        #visibility fn #name() -> ::weirline::Part<#role> {
            ::weirline::__expansion::never()
        }
    }
}

fn component(role: Role, signature: &mut Signature) -> Result<Component> {
    let arguments = signature.inputs.iter_mut().filter_map(|argument| match argument {
        FnArg::Typed(argument) => Some(argument),
        FnArg::Receiver(_) => None,
    });
    Component::take(
        role,
        arguments,
        signature.asyncness.is_some(),
        &signature.output,
        signature.ident.span(),
    )
}

/// The function moves inside one of its own name that returns the component.
fn function(role: Role, attribute: TokenStream, mut item: ItemFn) -> Result<TokenStream> {
    if let Some(receiver) = item.sig.receiver() {
        let message =
            format!("put `#[{}]` on the `impl` block, and name the method `run`", role.name());
        return Err(Error::new_spanned(receiver, message));
    }
    let component = component(role, &mut item.sig)?;
    let visibility = std::mem::replace(&mut item.vis, syn::Visibility::Inherited);
    let (docs, others) = item.attrs.into_iter().partition(|a| a.path().is_ident("doc"));
    let docs: Vec<syn::Attribute> = docs;
    item.attrs = others;

    let name = &item.sig.ident;
    let mut generics = item.sig.generics.clone();
    generics.params =
        generics.params.into_iter().filter(|p| !matches!(p, GenericParam::Lifetime(_))).collect();
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let turbofish = arguments.as_turbofish();
    let made = component.expand(quote!(()), |_| quote!(#name #turbofish));
    let made = modifiers::apply(role, attribute, &name.unraw().to_string(), made)?;
    let (role, input) = (role.marker(), component.input());
    Ok(quote! {
        #(#docs)*
        #visibility fn #name #parameters() -> ::weirline::Part<#role, #input> #bounds {
            #item
            #made
        }
    })
}

fn method(role: Role, attribute: TokenStream, mut item: ItemImpl) -> Result<TokenStream> {
    let run = item.items.iter_mut().find_map(|item| match item {
        ImplItem::Fn(method) if method.sig.ident == "run" => Some(&mut method.sig),
        _ => None,
    });
    let Some(run) = run else {
        return Err(Error::new_spanned(
            &item.self_ty,
            "name the method that a pipeline calls `run`",
        ));
    };
    if !run
        .receiver()
        .is_some_and(|receiver| matches!(receiver.kind, ReceiverKind::Reference(_, _, None)))
    {
        let at = run.receiver().map_or(run.ident.to_token_stream(), ToTokens::to_token_stream);
        let message = "`run` takes `&self`, because runs on many threads share the component";
        return Err(Error::new_spanned(at, message));
    }
    let component = component(role, run)?;
    let id = match &*item.self_ty {
        Type::Path(ty) => {
            ty.path.segments.last().map(|last| last.ident.to_string().to_snake_case())
        }
        _ => None,
    };
    let made = component.expand(quote!(self), |state| quote!(#state.run));
    let made = modifiers::apply(role, attribute, id.as_deref().unwrap_or(role.name()), made)?;
    let (ty, role, input) = (&item.self_ty, role.marker(), component.input());
    let (parameters, _, bounds) = item.generics.split_for_impl();
    Ok(quote! {
        #item

        impl #parameters ::weirline::Component for #ty #bounds {
            type Role = #role;
            type Input = #input;

            fn into_part(self) -> ::weirline::Part<#role, #input> {
                #made
            }
        }
    })
}

pub fn closure(role: Role, closure: TokenStream) -> TokenStream {
    let expanded = syn::parse2(closure).and_then(|mut closure: ExprClosure| {
        if let Some(untyped) = closure.inputs.iter().find(|input| !matches!(input, Pat::Type(_))) {
            let message =
                "an argument's type says what it reads: write it, as in `tokens: &Tokens`";
            return Err(Error::new_spanned(untyped, message));
        }
        let (span, is_async) = (closure.inputs_begin.span(), closure.asyncness.is_some());
        if let (syn::Expr::Async(block), false) = (&*closure.body, is_async) {
            let message = "put `async` before the closure, as in `async move |x: &X| ...`";
            return Err(Error::new_spanned(block.async_token, message));
        }
        let arguments = closure.inputs.iter_mut().filter_map(|input| match input {
            Pat::Type(argument) => Some(argument),
            _ => None,
        });
        let component = Component::take(role, arguments, is_async, &closure.output, span)?;
        Ok(component.expand(&closure, ToTokens::to_token_stream))
    });
    expanded.unwrap_or_else(Error::into_compile_error)
}
