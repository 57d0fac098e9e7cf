//! Where a document comes from.

mod file;
#[cfg(feature = "http")]
mod url;

pub use file::FileSource;
use millpond::BoxError;
#[cfg(feature = "http")]
pub use url::UrlSource;

use super::Format;

/// A place to fetch the config document from, again and again.
///
/// ```
/// use millpond_ops::{Format, Source};
///
/// struct FromEnv;
///
/// impl Source for FromEnv {
///     fn name(&self) -> String {
///         "$POOLS".into()
///     }
///     fn format(&self) -> Format {
///         Format::Json
///     }
///     fn fetch(&mut self) -> Result<String, millpond::BoxError> {
///         Ok(std::env::var("POOLS")?)
///     }
/// }
/// ```
pub trait Source: Send + 'static {
    /// Names it in messages and health reports, so it must hold no secret.
    fn name(&self) -> String;

    /// The syntax of what [`fetch`](Self::fetch) returns.
    fn format(&self) -> Format;

    /// The whole document. It is called about once a second, on a thread of its own, and must
    /// return within seconds. The error is shown beside the name, and must hold no secret either.
    fn fetch(&mut self) -> Result<String, BoxError>;

    /// Whether the last fetch may have caught the document half written. A change to such a document
    /// applies once it has been still for two seconds. The default is false.
    fn may_be_partial(&self) -> bool {
        false
    }
}

fn text(bytes: Vec<u8>) -> Result<String, BoxError> {
    String::from_utf8(bytes).map_err(|_| "the document is not UTF-8; save it as UTF-8".into())
}
