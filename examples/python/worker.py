"""A build worker that asks by SHA-256 digest, and uploads only what the server lacks.

Usage: worker.py HOST:PORT BASELINE FILE...
"""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from subtarget.v1.common_pb2 import Digest, Module
from subtarget.v1.module_pb2 import FindMissingModulesRequest, UploadModulesRequest
from subtarget.v1.service_pb2_grpc import SubtargetServiceStub
from subtarget.v1.target_pb2 import MergeTargetFeaturesRequest, MergeTargetFeaturesResponse

CHUNK_BYTES = 512 * 1024
# The server may evict a file between its upload and the call.
MAX_UPLOADS = 3


def digest_of(path: Path) -> Digest:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256")
        return Digest(hash=sha256.hexdigest(), size_bytes=file.tell())


def chunks(modules: list[Module]) -> Iterator[UploadModulesRequest]:
    for module in modules:
        with Path(module.name).open("rb") as file:
            first = file.read(CHUNK_BYTES)
            yield UploadModulesRequest(name=module.name, digest=module.digest, data=first)
            while data := file.read(CHUNK_BYTES):
                yield UploadModulesRequest(data=data)


def upload_missing(stub: SubtargetServiceStub, modules: list[Module]) -> None:
    digests = [module.digest for module in modules]
    missing = stub.FindMissingModules(FindMissingModulesRequest(digests=digests)).missing
    hashes = {digest.hash for digest in missing}
    wanted = [module for module in modules if module.digest.hash in hashes]
    for file in stub.UploadModules(chunks(wanted)).files:
        if file.status.code != 0:
            raise ValueError(file.status.message)
        print(f"uploaded {file.name}")


def merge(
    stub: SubtargetServiceStub, request: MergeTargetFeaturesRequest
) -> MergeTargetFeaturesResponse:
    for _ in range(MAX_UPLOADS):
        try:
            return stub.MergeTargetFeatures(request)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                raise
        upload_missing(stub, list(request.modules))
    return stub.MergeTargetFeatures(request)


def main(server: str, baseline: str, paths: list[str]) -> int:
    modules = [Module(name=path, digest=digest_of(Path(path))) for path in paths]
    request = MergeTargetFeaturesRequest(modules=modules, baseline=baseline)
    options = [("grpc.max_receive_message_length", 64 << 20)]
    with grpc.insecure_channel(server, options) as channel:
        response = merge(SubtargetServiceStub(channel), request)
    for diagnostic in response.diagnostics:
        print(f"{diagnostic.code}: {diagnostic.message}")
    verdict = "sound" if response.ok else "unsound"
    print(f"{verdict} ({'cached' if response.cache.hit else 'computed'})")
    return 0 if response.ok else 1


if __name__ == "__main__":
    if len(sys.argv) < 4:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    try:
        sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
    except (OSError, ValueError, grpc.RpcError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(2)
