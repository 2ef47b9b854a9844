//! What keeps a server from listening.

/// Why a server cannot listen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    /// The address is open to other machines, and there is no token.
    #[error(
        "other machines can reach {0}, so a token is needed: give the server and its clients the \
         same NETWORK_TOKEN, such as one from `openssl rand -hex 16`"
    )]
    NoToken(String),
    /// Another program listens there.
    #[error("{0} is in use; stop the other server, or give `receiver_socket` another port")]
    InUse(String),
    /// The system refused.
    #[error("cannot listen on {0}: {1}")]
    System(String, std::io::Error),
}
