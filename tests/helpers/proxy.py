"""A gRPC gateway in front of a real Triton, like one that an operator would run."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc


class Proxy(grpc.GenericRpcHandler):
    """Passes each call on, after `before(method, context)`, which may delay or abort it."""

    def __init__(self, upstream, before, credentials=None):
        self._channel, self._before = grpc.insecure_channel(upstream), before
        self._lock = threading.Lock()
        self._in_flight = self.most_in_flight = 0
        self._server = grpc.server(ThreadPoolExecutor(32), [self])
        if credentials is None:
            port = self._server.add_insecure_port("127.0.0.1:0")
        else:
            port = self._server.add_secure_port("127.0.0.1:0", credentials)
        self.address = f"127.0.0.1:{port}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()
        self._channel.close()

    def service(self, call):
        def forward(request, context):
            with self._lock:
                self._in_flight += 1
                self.most_in_flight = max(self.most_in_flight, self._in_flight)
            try:
                self._before(call.method.rpartition("/")[2], context)
                return self._channel.unary_unary(call.method)(request)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            finally:
                with self._lock:
                    self._in_flight -= 1

        return grpc.unary_unary_rpc_method_handler(forward)


def self_signed(folder):
    """A certificate's file, and server credentials that go with it."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
