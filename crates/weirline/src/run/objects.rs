//! The objects of a run, and the indexers that pick them from the payload.

use std::any::Any;
use std::hash::BuildHasher;
use std::marker::PhantomData;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};

use crate::error::guarded;
use crate::results::store::Store;
use crate::value::{Type, Value};
use crate::{Error, Result, Uid};

/// An object that an indexer can pick.
pub trait Indexable: Any + Send + Sync {
    /// What tells this object from the run's other objects, of any type. A later run inherits
    /// results by it.
    fn uid(&self) -> Uid;
}

/// Picks objects from a payload. They stay where they are, and are found again by position.
pub(crate) trait Indexer: Send + Sync {
    /// The types of the payload, if it reads that, and of the objects.
    fn types(&self) -> (Option<Type>, Type);

    /// The objects, if they are not borrowed from the payload.
    fn make(&self, payload: &dyn Any) -> Option<Value>;

    fn len(&self, source: &dyn Any) -> usize;

    fn get<'a>(&self, source: &'a dyn Any, position: usize) -> Option<&'a dyn Indexable>;
}

/// `lend` finds the objects in an `S`: the payload `P`, or what `make` made of it.
pub(crate) struct Picker<P, S, M, L> {
    make: M,
    lend: L,
    types: PhantomData<fn(&P, &S)>,
}

impl<P, S, M, L> Picker<P, S, M, L> {
    pub fn new<T>(make: M, lend: L) -> Self
    where
        M: Fn(&P) -> Option<Value>,
        L: Fn(&S) -> &[T],
    {
        Self { make, lend, types: PhantomData }
    }
}

impl<P: Any, S: Any, T: Indexable, M, L> Indexer for Picker<P, S, M, L>
where
    M: Fn(&P) -> Option<Value> + Send + Sync,
    L: Fn(&S) -> &[T] + Send + Sync,
{
    fn types(&self) -> (Option<Type>, Type) {
        (Some(Type::of::<P>()), Type::of::<T>())
    }

    fn make(&self, payload: &dyn Any) -> Option<Value> {
        (self.make)(payload.downcast_ref()?)
    }

    fn len(&self, source: &dyn Any) -> usize {
        source.downcast_ref().map_or(0, |source| (self.lend)(source).len())
    }

    fn get<'a>(&self, source: &'a dyn Any, position: usize) -> Option<&'a dyn Indexable> {
        Some((self.lend)(source.downcast_ref()?).get(position)?)
    }
}

/// The same object in every run.
pub(crate) struct Given<T>(Value, PhantomData<fn(&T)>);

impl<T: Indexable> Given<T> {
    pub fn new(object: T) -> Self {
        Self(Value::new(object), PhantomData)
    }
}

impl<T: Indexable> Indexer for Given<T> {
    fn types(&self) -> (Option<Type>, Type) {
        (None, Type::of::<T>())
    }

    fn make(&self, _: &dyn Any) -> Option<Value> {
        Some(self.0.clone())
    }

    fn len(&self, _: &dyn Any) -> usize {
        1
    }

    fn get<'a>(&self, source: &'a dyn Any, _: usize) -> Option<&'a dyn Indexable> {
        Some(source.downcast_ref::<T>()?)
    }
}

#[derive(Clone, Default)]
pub(crate) enum Objects {
    /// Initialization has not succeeded.
    #[default]
    None,
    Payload,
    Indexed(Arc<Index>),
}

#[derive(Default)]
pub(crate) struct Index {
    objects: Vec<Object>,
    /// For each indexer, what it made.
    made: Vec<Option<Value>>,
    by_uid: HashTable<u32>,
    hasher: RandomState,
}

struct Object {
    uid: Uid,
    indexer: u32,
    position: u32,
}

impl Objects {
    #[inline(never)]
    pub fn index(&mut self, indexers: &[Box<dyn Indexer>], payload: &Value) -> Result<()> {
        let picked = guarded(|| Self::pick(indexers, payload.as_any())).flatten();
        *self = picked.map_err(|error| error.context("indexing failed"))?;
        Ok(())
    }

    fn pick(indexers: &[Box<dyn Indexer>], payload: &dyn Any) -> Result<Self> {
        let mut index = Index::default();
        let Index { objects, made, .. } = &mut index;
        for (number, indexer) in indexers.iter().enumerate() {
            let owned = indexer.make(payload);
            let source = owned.as_ref().map_or(payload, |owned| owned.as_any());
            let len = indexer.len(source);
            if len > Store::MOST - objects.len() {
                return Err(Error::wiring(format!("a run has at most {} objects", Store::MOST)));
            }
            let picked = (0..len).map_while(|at| indexer.get(source, at)).zip(0..);
            objects.reserve(len);
            objects.extend(picked.map(|(object, position)| Object {
                uid: object.uid(),
                indexer: number as u32,
                position,
            }));
            made.push(owned);
        }
        index.drop_repeats(indexers)?;
        Ok(Self::Indexed(Arc::new(index)))
    }

    #[inline]
    pub fn len(&self) -> u32 {
        match self {
            Self::None => 0,
            Self::Payload => 1,
            Self::Indexed(index) => index.objects.len() as u32,
        }
    }

    pub fn are_indexed(&self) -> bool {
        matches!(self, Self::Indexed(_))
    }

    pub fn uid(&self, object: u32) -> &Uid {
        static PAYLOAD: Uid = Uid::PAYLOAD;
        match self {
            Self::Indexed(index) => &index.objects[object as usize].uid,
            _ => &PAYLOAD,
        }
    }

    pub fn position(&self, uid: &Uid) -> Option<u32> {
        match self {
            Self::None => None,
            Self::Payload => (*uid == Uid::PAYLOAD).then_some(0),
            Self::Indexed(index) => {
                let same = |&at: &u32| index.objects[at as usize].uid == *uid;
                index.by_uid.find(index.hasher.hash_one(uid), same).copied()
            }
        }
    }

    /// Which indexer picked the object. The payload counts as the first one's.
    #[inline]
    pub fn indexer(&self, object: u32) -> usize {
        match self {
            Self::Indexed(index) => index.objects[object as usize].indexer as usize,
            _ => 0,
        }
    }

    #[inline]
    pub fn get<'a>(
        &'a self,
        indexers: &[Box<dyn Indexer>],
        payload: &'a dyn Any,
        object: u32,
    ) -> Option<&'a dyn Any> {
        let Self::Indexed(index) = self else { return Some(payload) };
        let Object { indexer, position, .. } = index.objects[object as usize];
        let source = index.made[indexer as usize].as_ref().map_or(payload, |made| made.as_any());
        Some(indexers[indexer as usize].get(source, position as usize)?)
    }
}

impl Index {
    /// Keeps the first object of each uid. In a loop of its own, its cache misses overlap.
    fn drop_repeats(&mut self, indexers: &[Box<dyn Indexer>]) -> Result<()> {
        let Self { objects, by_uid, hasher, .. } = self;
        *by_uid = HashTable::with_capacity(objects.len());
        for at in 0..objects.len() {
            let (kept, uid) = (by_uid.len(), &objects[at].uid);
            let same = |&other: &u32| objects[other as usize].uid == *uid;
            let rehash = |&other: &u32| hasher.hash_one(&objects[other as usize].uid);
            match by_uid.entry(hasher.hash_one(uid), same, rehash) {
                Entry::Vacant(free) => {
                    free.insert(kept as u32);
                    if kept != at {
                        objects.swap(kept, at);
                    }
                }
                Entry::Occupied(first) => {
                    let ty = |at: usize| indexers[objects[at].indexer as usize].types().1;
                    check_same_type(uid, ty(*first.get() as usize), ty(at))?;
                }
            }
        }
        objects.truncate(by_uid.len());
        Ok(())
    }
}

/// A repeat of one type is the same object. One of another type cannot be, and would be lost.
fn check_same_type(uid: &Uid, first: Type, second: Type) -> Result<()> {
    if first == second {
        return Ok(());
    }
    Err(Error::wiring(format!(
        "a `{first}` and a `{second}` both have the uid `{uid}`; give each type's uids a prefix"
    )))
}
