//! The mistakes that `build` finds, each with its likely fix.

use std::collections::HashSet;

use super::plan::{Node, Plan};
use crate::component::signature::{Amount, Read};
use crate::value::Type;
use crate::{Batch, Error, Family, Interruptible, Many, Result};

pub(super) fn check(plan: &Plan) -> Result<()> {
    let mut mistakes = Vec::new();
    if plan.steps.start > 1 {
        mistakes
            .push("it has more than one initializer; keep one, and make the others steps".into());
    }
    for (number, indexer) in (1..).zip(&plan.indexers) {
        if let Some(wanted) = indexer.types().0.filter(|&wanted| wanted != plan.payload) {
            mistakes.push(format!("indexer {number} takes a `{wanted}`, but {}", payload_is(plan)));
        }
    }
    let mut ids = HashSet::new();
    for node in &plan.nodes {
        if !ids.insert(&node.id) {
            mistakes.push(format!(
                "two components have the id `{}`; give one another with `.with_id(\"...\")`",
                node.id
            ));
        }
        let found = payloads(plan, node)
            .chain(objects(plan, node))
            .chain(returns(plan, node))
            .chain(order(plan, node))
            .chain(wrappers(node))
            .chain(node.signature.reads.iter().filter_map(|wanted| read(plan, node, wanted)));
        mistakes.extend(found.map(|mistake| format!("{} {mistake}", node.title())));
    }
    let start = format!("pipeline `{}` cannot be built:", plan.id);
    match &mistakes[..] {
        [] => Ok(()),
        [mistake] => Err(Error::wiring(format!("{start} {mistake}"))),
        several => Err(Error::wiring(format!("{start}\n- {}", several.join("\n- ")))),
    }
}

fn payload_is(plan: &Plan) -> String {
    match plan.initializer() {
        Some(initializer) => {
            format!("{} makes a `{}`; use one type for both", initializer.title(), plan.payload)
        }
        None => format!(
            "without an initializer the payload is the input, a `{}`; add an initializer that makes it",
            plan.input
        ),
    }
}

fn payloads(plan: &Plan, node: &Node) -> impl Iterator<Item = String> {
    let wrong = node.signature.payloads.iter().filter(|&&wanted| wanted != plan.payload);
    wrong.map(|wanted| format!("needs the payload as a `{wanted}`, but {}", payload_is(plan)))
}

fn objects(plan: &Plan, node: &Node) -> Option<String> {
    if (0..plan.objects.len()).any(|object_type| node.takes_type(object_type)) {
        return None;
    }
    let only = node.conditions.iter().filter_map(|condition| condition.object);
    let wanted = Vec::from_iter(node.signature.objects.iter().copied().chain(only));
    Some(match wanted.iter().find(|wanted| !plan.objects.contains(wanted)) {
        Some(wanted) => format!(
            "runs on objects of type `{wanted}`, but the objects are of type {}; \
             add an indexer that picks them",
            list(&plan.objects)
        ),
        None => format!("runs only on objects that are all of {}; keep one type", list(&wanted)),
    })
}

fn returns(plan: &Plan, node: &Node) -> Vec<String> {
    let makes = &node.signature.makes;
    let mut mistakes = Vec::new();
    for gives in node.handlers.iter().filter_map(|handler| handler.gives) {
        let fits = match node.family {
            Family::Initializer => gives == plan.payload,
            Family::Step => makes.contains(&gives),
            Family::Sink => gives == Type::of::<()>(),
        };
        if !fits {
            mistakes.push(format!(
                "has a fallback that gives a `{gives}`, but it makes {}; return that from the fallback",
                list(makes)
            ));
        }
    }
    // In another container these would be stored whole, where no reader looks for them.
    let containers = [
        Type::of::<Option<()>>(),
        Type::of::<Many<()>>(),
        Type::of::<Interruptible<()>>(),
        Type::of::<Batch>(),
    ];
    let outer = |ty: &Type| ty.path.split('<').next();
    let nested = makes.iter().filter(|ty| containers.iter().any(|other| outer(other) == outer(ty)));
    mistakes.extend(nested.filter(|_| node.family == Family::Step).map(|ty| {
        format!("would store a whole `{ty}` as one result; return a `Batch`, or put it in a struct")
    }));
    mistakes
}

fn wrappers(node: &Node) -> impl Iterator<Item = String> {
    node.wrappers.iter().filter_map(|wrapper| {
        let mistake = wrapper.check().err()?;
        Some(format!("has a `{}` that cannot work: {mistake}", wrapper.describe().name))
    })
}

fn order(plan: &Plan, node: &Node) -> impl Iterator<Item = String> {
    let unmet = node
        .after_ids
        .iter()
        .filter(|id| !node.after.iter().any(|&at| plan.steps()[at].id == **id));
    unmet.map(|id| match plan.steps().iter().any(|step| step.id == *id) {
        true => format!("is to start after `{id}`, which is not before it; move that step up"),
        false => format!("is to start after `{id}`, but no step has that id"),
    })
}

fn read(plan: &Plan, node: &Node, read: &Read) -> Option<String> {
    if read.latest {
        return None;
    }
    let needs = format!("needs {}", read.describe());
    let makers = Vec::from_iter(plan.makers(read, node));
    if makers.is_empty() {
        return Some(format!("{needs}, {}", why_none(plan, node, read)));
    }
    if read.amount != Amount::One {
        return None;
    }
    // Unless the reader is ready for that, the optional step's failure would end the run after all.
    if makers.iter().all(|maker| maker.optional)
        && !node.optional
        && node.handlers.is_empty()
        && node.conditions.iter().all(|c| c.object.is_some())
    {
        return Some(format!(
            "{needs}, but step `{}` is optional and may leave none; ask for `Option<&{}>`",
            makers[0].id, read.ty
        ));
    }
    if node.family != Family::Step {
        return None;
    }
    let mut own_types = (0..plan.objects.len()).filter(|&at| node.takes_type(at));
    let unserved = own_types.find(|&at| !makers.iter().any(|maker| maker.takes_type(at)))?;
    Some(format!(
        "{needs}, but no earlier step makes it for objects of type `{}`; limit the step with \
         `.only::<T>()`, ask for `Option<&{}>`, or read other objects' results through `Results`",
        plan.objects[unserved], read.ty
    ))
}

fn why_none(plan: &Plan, node: &Node, read: &Read) -> String {
    let ty = read.ty;
    if let Some(later) = plan.steps().iter().find(|s| s.index > node.index && s.can_make(read)) {
        return format!("which step `{}` makes only later; move that step before it", later.id);
    }
    let earlier = || plan.products.iter().filter(|product| product.node < node.index);
    let maker = |node: usize| plan.nodes[node].title();
    if let Some(other) = earlier().find(|product| product.ty == ty) {
        return format!(
            "but {} names it \"{}\"; use that name, or change it with `.named(\"...\")`",
            maker(other.node),
            other.name
        );
    }
    if let Some(other) = earlier().find(|product| product.type_name == ty.to_string()) {
        return format!(
            "which is `{}`, but {} makes `{}`; import the same type in both",
            ty.path,
            maker(other.node),
            other.ty.path
        );
    }
    if let Some(other) = earlier().find(|product| product.type_name == format!("Vec<{ty}>")) {
        return format!(
            "but {} makes one `Vec<{ty}>`; ask for `&Vec<{ty}>`, or return `Many<{ty}>` there",
            maker(other.node)
        );
    }
    let attribute = if ty == plan.input {
        "input"
    } else if ty == plan.payload {
        "payload"
    } else if plan.objects.contains(&ty) && node.family == Family::Step {
        "object"
    } else {
        return "which no earlier step makes; add a step that returns it, or mark the argument \
                `#[latest]` if it is inherited"
            .into();
    };
    format!(
        "which no earlier step makes; to read the {attribute}, mark the argument `#[{attribute}]`"
    )
}

fn list(types: &[Type]) -> String {
    let names = Vec::from_iter(types.iter().map(|ty| format!("`{ty}`")));
    if names.is_empty() { "nothing".into() } else { names.join(", ") }
}
