//! Answers in process: the server's decisions, without hashing or a store.

use std::path::PathBuf;

use subtarget_proto::Query;
use subtarget_proto::v1::resolve_request::Request;
use subtarget_proto::v1::resolve_response::Response;
use tonic::Status;

use super::naming::Names;
use super::pipeline::Asked;
use super::question::Question;
use crate::config::Limits;
use crate::failure::Failure;
use crate::files::read_in_process;

/// Answers a request as a server would, except that the response has no `cache`.
///
/// The nth module that has no source is the file `paths[n]`.
pub fn answer_locally<Q: Query>(request: Q, paths: &[PathBuf]) -> Result<Q::Response, Status> {
    let response = match request.into() {
        Request::MergeTargetFeatures(request) => answer(request, paths),
        Request::ComputeTargetAbi(request) => answer(request, paths),
        Request::ResolveAttributeSections(request) => answer(request, paths),
        Request::DemangleVectorNames(request) => answer(request, paths),
        Request::MangleVectorNames(request) => answer(request, paths),
        Request::ResolveLibraryAttributes(request) => answer(request, paths),
        Request::CheckInlining(request) => answer(request, paths),
        Request::ComputeKernelLayout(request) => answer(request, paths),
        Request::CheckLink(request) => answer(request, paths),
        Request::InspectModules(request) => answer(request, paths),
        Request::FindMissingModules(_) | Request::GetDecision(_) => {
            Err(Failure::invalid("only a server has a cache to ask").into())
        }
    };
    response?.try_into()
}

fn answer<Q: Question>(request: Q, paths: &[PathBuf]) -> Result<Response, Status> {
    let (asked, names, sources) = Asked::detach(request, paths)?;
    // No transport limits the response here; this only keeps a hostile file from exhausting memory.
    let limits = Limits {
        max_message: 1 << 30,
        max_entries: usize::MAX,
        ..Limits::default()
    };
    let decide = || {
        let files = read_in_process(&sources, &asked)?;
        let mut response = asked.decide(&files, &limits)?;
        Names::fill_in(&names, &limits, |names| Q::fill_names(&mut response, names))?;
        Ok(response.into())
    };
    decide().map_err(|failure: Failure| failure.naming(&names))
}
