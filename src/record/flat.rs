//! A struct of several parts that is stored as one flat object.
//!
//! serde's `flatten` cannot interleave the keys of the parts, and buffers every value that it reads.

/// Declares the struct and its parts, with public fields. `keys` orders them for writing, and one
/// that it lacks is a compile error. Those after `if_set` are left out when they are `None`.
macro_rules! flat_record {
    (
        $(#[$doc:meta])*
        $Record:ident {$(
            $(#[$part_doc:meta])*
            $part:ident: $Part:ident {
                $($(#[doc = $field_doc:literal])* $(#[serde($how:meta)])? $field:ident: $type:ty,)*
            }
        )*}
        keys: $($key:ident)*;
        if_set: $($optional:ident)*
    ) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $Record { $(pub $part: $Part,)* }

        $(
            $(#[$part_doc])*
            #[derive(Clone, Default)]
            pub struct $Part { $($(#[doc = $field_doc])* pub $field: $type,)* }
        )*

        impl serde::Serialize for $Record {
            #[deny(unused_variables)]
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                $(let $Part { $($field,)* } = &self.$part;)*
                let mut map = serializer.serialize_map(None)?;
                $(map.serialize_entry(stringify!($key), $key)?;)*
                $(if $optional.is_some() {
                    map.serialize_entry(stringify!($optional), $optional)?;
                })*
                map.end()
            }
        }

        impl<'de> serde::Deserialize<'de> for $Record {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                #[derive(serde::Deserialize)]
                struct Flat { $($($(#[serde($how)])? $field: $type,)*)* }
                let flat = Flat::deserialize(source)?;
                Ok(Self { $($part: $Part { $($field: flat.$field,)* },)* })
            }
        }
    };
}

pub(super) use flat_record;
