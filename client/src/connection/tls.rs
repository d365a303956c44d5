//! The process's TLS provider, which also takes the X.509 v1 client certificates that some clusters issue.
//!
//! rustls parses a client's own certificate only to compare it with the key, and its parser refuses version 1. It
//! skips the comparison for a key that does not tell its public half. The server still checks the pair.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};

/// Connecting does this too. Call it first where another library may install a provider of its own.
pub fn install_tls() {
    // This fails only if a provider is installed already.
    let _ = CryptoProvider { key_provider: &Keys, ..ring() }.install_default();
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc-rs is far larger")]
fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
struct Keys;

impl KeyProvider for Keys {
    fn load_private_key(&self, der: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(Key(ring().key_provider.load_private_key(der)?)))
    }
}

#[derive(Debug)]
struct Key(Arc<dyn SigningKey>);

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
