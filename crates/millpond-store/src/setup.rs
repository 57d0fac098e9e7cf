//! What opening a database may do to its schema.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Setup {
    /// Whether a schema that is missing is made. If not, that is `NotFound`.
    pub(crate) creates: bool,
    /// Whether an older schema is brought up to date. If not, that is `OlderSchema`.
    pub(crate) migrates: bool,
}

impl Setup {
    /// For a service.
    pub(crate) const ALL: Self = Self { creates: true, migrates: true };
    /// For a tool that looks at what a service keeps.
    #[cfg(feature = "fleet")]
    pub(crate) const NOTHING: Self = Self { creates: false, migrates: false };
}
