//! Ports for servers that stop and start again.

use std::{fmt, net::Ipv4Addr};

use tokio::net::TcpSocket;

/// A loopback port that is bound but not listening. A server told to use it can, and while that
/// server is down the system gives it to nobody else.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Port {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Port(socket)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.local_addr().unwrap().port().fmt(f)
    }
}
