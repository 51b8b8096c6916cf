//! Certificates for loopback.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// In PEM. It serves for either end of a connection.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn generate() -> Authority {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "test authority");
        Authority(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self) -> Identity {
        self.issue_with(|_| {})
    }

    pub fn issue_expired(&self) -> Identity {
        self.issue_with(|params| params.not_after = rcgen::date_time_ymd(2001, 1, 1))
    }

    /// One that says `CA:TRUE`, as `openssl req -x509` makes them.
    pub fn issue_for_an_authority(&self) -> Identity {
        self.issue_with(|params| params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained))
    }

    pub fn issue_for_another_host(&self) -> Identity {
        self.issue_with(|params| params.subject_alt_names.clear())
    }

    fn issue_with(&self, change: impl FnOnce(&mut CertificateParams)) -> Identity {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        change(&mut params);
        Identity {
            certificate: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }
}
