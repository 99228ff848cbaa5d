//! Which certificates of a database to trust, by the rules of `sslmode`.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// `roots` is a PEM file. Without one, the system's certificates are trusted.
pub(super) fn settings(verifies: bool, roots: Option<&str>) -> Result<ClientConfig, String> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let unusable = |why: &dyn std::fmt::Display| {
        format!("cannot use the certificates of {}: {why}", roots.unwrap_or("the system"))
    };
    let read = |path| CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>();
    let own = roots.filter(|_| verifies).map(read).transpose().map_err(|why| unusable(&why))?;
    let chains: Option<Arc<dyn ServerCertVerifier>> = match &own {
        _ if !verifies => None,
        Some(own) => {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(own.iter().cloned());
            let builder =
                WebPkiServerVerifier::builder_with_provider(store.into(), Arc::clone(&provider));
            Some(builder.build().map_err(|why| unusable(&why))?)
        }
        None => Some(Arc::new(
            rustls_platform_verifier::Verifier::new(Arc::clone(&provider))
                .map_err(|why| unusable(&why))?,
        )),
    };
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider));
    let builder = builder.with_safe_default_protocol_versions().map_err(|why| why.to_string())?;
    let trust = Arc::new(Trust { chains, own: own.unwrap_or_default(), provider });
    Ok(builder.dangerous().with_custom_certificate_verifier(trust).with_no_client_auth())
}

#[derive(Debug)]
struct Trust {
    /// None where the mode only encrypts.
    chains: Option<Arc<dyn ServerCertVerifier>>,
    /// A self-signed certificate is trusted by being one of these, as no chain can end in itself.
    own: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        between: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.as_ref().filter(|_| !self.own.contains(shown)) {
            Some(chains) => chains.verify_server_cert(shown, between, name, ocsp, now),
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            shown,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            shown,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
