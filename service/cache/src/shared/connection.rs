//! One server or a cluster, behind the same few calls.

use std::collections::{BTreeSet, HashMap};

use redis::{
    Cmd, ErrorKind, FromRedisValue, Pipeline, RedisResult, Value,
    aio::MultiplexedConnection,
    cluster_async::ClusterConnection,
    cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo, SingleNodeRoutingInfo},
};

/// Clones share their sockets, and concurrent requests share round trips.
#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// A server that holds keys.
pub(super) struct Node(SingleNodeRoutingInfo);

/// A cluster node's host and port.
pub(super) type Address = (String, u16);

impl Connection {
    /// All the keys in `pipeline` must be of one cluster slot.
    pub(super) async fn run<T: FromRedisValue>(self, pipeline: Pipeline) -> RedisResult<T> {
        match self {
            Connection::Single(mut single) => pipeline.query_async(&mut single).await,
            Connection::Cluster(mut cluster) => pipeline.query_async(&mut cluster).await,
        }
    }

    pub(super) async fn run_on<T: FromRedisValue>(
        self,
        node: &Node,
        command: Cmd,
    ) -> RedisResult<T> {
        match self {
            Connection::Single(mut single) => command.query_async(&mut single).await,
            Connection::Cluster(mut cluster) => {
                let reply = cluster
                    .route_command(command, RoutingInfo::SingleNode(node.0.clone()))
                    .await?;
                Ok(T::from_redis_value(reply.extract_error()?)?)
            }
        }
    }

    /// Every node of a cluster that has not failed, replicas included.
    pub(super) async fn cluster_nodes(self) -> RedisResult<Vec<Address>> {
        let Connection::Cluster(mut cluster) = self else {
            return Ok(Vec::new());
        };
        let ranges: Vec<Value> = cluster_slots().query_async(&mut cluster).await?;
        // A range is its first and last slot, and then a list for each node that serves it.
        let nodes = ranges.iter().filter_map(Value::as_sequence).flatten();
        let address = |node: &Value| match node.as_sequence()? {
            [Value::BulkString(host), Value::Int(port), ..] => Some((
                String::from_utf8(host.clone()).ok()?,
                (*port).try_into().ok()?,
            )),
            _ => None,
        };
        let distinct: BTreeSet<_> = nodes.filter_map(address).collect();
        Ok(distinct.into_iter().collect())
    }

    /// Every primary, each of which has just answered a ping.
    pub(super) async fn primaries(self) -> RedisResult<Vec<Node>> {
        let ping = redis::cmd("PING");
        match self {
            Connection::Single(mut single) => {
                ping.exec_async(&mut single).await?;
                Ok(vec![Node(SingleNodeRoutingInfo::Random)])
            }
            Connection::Cluster(mut cluster) => {
                let everyone = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
                let replies = cluster
                    .route_command(ping, everyone)
                    .await?
                    .extract_error()?;
                HashMap::<String, String>::from_redis_value(replies)?
                    .keys()
                    .map(|address| node_at(address))
                    .collect()
            }
        }
    }
}

pub(super) fn cluster_slots() -> Cmd {
    let mut command = redis::cmd("CLUSTER");
    command.arg("SLOTS");
    command
}

fn node_at(address: &str) -> RedisResult<Node> {
    let parsed = address
        .rsplit_once(':')
        .and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
    let (host, port) = parsed.ok_or((ErrorKind::Parse, "a cluster node's address has no port"))?;
    Ok(Node(SingleNodeRoutingInfo::ByAddress { host, port }))
}
