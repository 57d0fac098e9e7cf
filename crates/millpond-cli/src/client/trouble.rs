//! What went wrong with a call, and what to do about it.
//!
//! Nothing that a stranger answered is repeated: an error page may quote the request, token and all.

use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, InvalidData, NetworkUnreachable};

use serde::Deserialize;
use ureq::Error;
use ureq::http::{Response, StatusCode};

use super::Client;
use crate::failure::{Exit, Failure};
use crate::show::figures::seconds;

const WHERE: &str = "--url or MILLPOND_URL must name the service's [admin] listen address, or \
                     include the prefix where it mounts the admin API";

#[derive(Deserialize)]
struct Envelope {
    error: Refusal,
}

#[derive(Deserialize)]
struct Refusal {
    kind: String,
    message: String,
}

impl Client {
    pub(super) fn no_answer(&self, error: &Error) -> Failure {
        let address = &self.address;
        let why = match error {
            Error::Timeout(_) => {
                let time = seconds(self.timeout.as_secs_f64());
                let cause = format!("{address} did not answer within {time}");
                return Failure::new(Exit::Unreachable, "timeout", cause)
                    .hint("check the address and the network, or allow longer with --timeout");
            }
            Error::Protocol(_) | Error::LargeResponseHeader(..) => {
                return self.stranger("it does not speak plain HTTP");
            }
            Error::BodyExceedsLimit(_) => return self.stranger("its answer is too long"),
            // This is how rustls reports a failed handshake.
            Error::Io(io) if io.kind() == InvalidData => {
                let cause = format!("TLS with {address} failed: {io}");
                return Failure::new(Exit::Unreachable, "unreachable", cause).hint(
                    "[admin] itself speaks plain http; a proxy's certificate must be one that \
                     this machine trusts",
                );
            }
            Error::Io(io) if io.kind() == ConnectionRefused => "the connection was refused".into(),
            Error::Io(io) => io.to_string(),
            other => other.to_string(),
        };
        Failure::new(Exit::Unreachable, "unreachable", format!("cannot reach {address}: {why}"))
            .hint("is the service running? --url or MILLPOND_URL must name its [admin] address")
    }

    /// Unless the connection was never made, a change may have got through.
    pub(super) fn no_receipt(&self, error: &Error) -> Failure {
        let unsent = [ConnectionRefused, HostUnreachable, InvalidData, NetworkUnreachable];
        let in_doubt = match error {
            Error::Io(io) => !unsent.contains(&io.kind()),
            other => matches!(other, Error::Timeout(_)),
        };
        let failure = self.no_answer(error);
        if !in_doubt {
            return failure;
        }
        failure.hint("the change may have been applied; see `millpond history` before trying again")
    }

    pub(super) fn wrong_answer(&self, response: &Response<String>) -> Failure {
        let (address, status) = (&self.address, response.status());
        if let Ok(Envelope { error }) = serde_json::from_str(response.body()) {
            return self.refusal(error);
        }
        match status.as_u16() {
            200..=299 => self.stranger("its answer is not the JSON that this version expects"),
            300..=399 => {
                let cause = format!("{address} answered {status}, and no redirect is followed");
                Failure::new(Exit::Unreachable, "redirect", cause)
                    .hint("give the final address with --url; it may be https")
            }
            401 | 403 | 407 => {
                let cause = format!("something other than Millpond answered {status} at {address}");
                Failure::new(Exit::Denied, "forbidden", cause)
                    .hint("a proxy or a login may stand in front of the service")
            }
            502..=504 => Failure::new(
                Exit::Unreachable,
                "unreachable",
                format!("{address} answered {status}"),
            )
            .hint("a proxy could not reach the service; a change may still have got through"),
            _ => self.stranger(&format!("it answered {status}")),
        }
    }

    /// A wrong prefix and a wrong name are both `not-found`, but this route is always there.
    fn has_api(&self) -> bool {
        !self.fetch("/api/access").is_ok_and(|answer| answer.status() == StatusCode::NOT_FOUND)
    }

    fn stranger(&self, why: &str) -> Failure {
        let cause = format!("{} is not Millpond's admin API: {why}", self.address);
        Failure::new(Exit::Unreachable, "not-millpond", cause).hint(WHERE)
    }

    fn refusal(&self, Refusal { kind, message }: Refusal) -> Failure {
        let address = &self.address;
        let denied = |cause: String| Failure::new(Exit::Denied, &kind, cause);
        match kind.as_str() {
            "unauthorized" => {
                let cause = match self.authorization {
                    Some(_) => "does not accept the token in MILLPOND_TOKEN",
                    None => "needs a token, and MILLPOND_TOKEN is not set",
                };
                denied(format!("{address} {cause}")).hint(
                    "set MILLPOND_TOKEN to the value of the variable that the service's \
                     [admin] token_env names",
                )
            }
            "forbidden" | "read-only" => denied(message),
            "not-found" if !self.has_api() => self.stranger("the API is not under that path"),
            "unavailable" | "timeout" => Failure::new(Exit::Unreachable, &kind, message),
            _ => Failure::new(Exit::Refused, &kind, message),
        }
    }
}
