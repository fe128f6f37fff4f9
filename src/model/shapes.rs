//! The `shapes!` macro, which defines structs that serialize in the AWS CLI's JSON format. They are used in reports,
//! logs and offline account files.

/// Decides whether a field is left out of the JSON. None and empty lists are left out.
pub trait Omit {
    fn omit(&self) -> bool {
        false
    }
}

impl<T> Omit for Option<T> {
    fn omit(&self) -> bool {
        self.is_none()
    }
}

impl<T> Omit for Vec<T> {
    fn omit(&self) -> bool {
        self.is_empty()
    }
}

impl Omit for String {}
impl Omit for bool {}

macro_rules! shapes {
    ($($(#[$doc:meta])* pub struct $name:ident { $($(#[$meta:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "PascalCase", deny_unknown_fields, default)]
        pub struct $name {
            $($(#[$meta])* #[serde(skip_serializing_if = "crate::model::shapes::Omit::omit")] pub $field: $kind,)*
        }
    )*};
}
