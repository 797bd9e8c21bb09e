"""A bundle's models on a Triton server, over gRPC."""

import logging
import re
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferInput, model_config_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

from doorstep.common.arrays import Array
from doorstep.common.errors import DoorstepError, ModelFailedError
from doorstep.inference import ModelsUnavailableError, model_name
from doorstep.inference.waiting import waited_for

QUERY_TIMEOUT_S = 10
# Long enough for a full batch of MiniLM on one busy core.
INFERENCE_TIMEOUT_S = 60
# A server can restart between two calls, and come back without its GPU.
DEVICE_CHECK_S = 30
CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # By default, gRPC can take two minutes to notice that a server is back.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # Spreads calls over all the addresses of a name, such as a headless Kubernetes service.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
]

log = logging.getLogger(__name__)


class TritonAddress(NamedTuple):
    """Where Triton is. `ca` turns TLS on, and `cert` with `key` makes it mutual."""

    host_port: str
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    require_gpu: bool = False


class TritonModels:
    """Safe to share between threads. Refuses a server that lacks one of the bundle's models."""

    def __init__(self, address: TritonAddress, bundle_id: str, roles: Iterable[str]) -> None:
        self._server = f"Triton at {address.host_port}"
        self._client = connect(address)
        self._require_gpu = address.require_gpu
        self._checked_at = time.monotonic()
        with self._plain_errors():
            self._configs = {role: self._config(role, bundle_id) for role in roles}
        self.device = _device(self._configs.values())
        self._demand_gpu(DoorstepError)

    def run(self, role: str, *inputs: Array) -> tuple[Array, ...]:
        return waited_for(partial(self._run, self._configs[role], inputs))

    def _run(self, config: Any, inputs: tuple[Array, ...]) -> tuple[Array, ...]:
        size = config.max_batch_size
        with self._plain_errors():
            if time.monotonic() - self._checked_at > DEVICE_CHECK_S:
                self._check_device()
            parts = [
                self._infer(config, [array[start : start + size] for array in inputs])
                for start in range(0, len(inputs[0]), size)
            ]
        if not parts:  # Triton refuses an empty batch.
            return tuple(map(_no_rows, config.output))
        return tuple(np.concatenate(output) for output in zip(*parts, strict=True))

    def _check_device(self) -> None:
        ask = partial(self._client.get_model_config, client_timeout=QUERY_TIMEOUT_S)
        device = _device(ask(config.name).config for config in self._configs.values())
        if device != self.device:
            log.warning("the models have moved", extra={"device": device})
        self.device = device
        self._demand_gpu(ModelsUnavailableError)
        self._checked_at = time.monotonic()

    def _demand_gpu(self, error: type[DoorstepError]) -> None:
        if self._require_gpu and self.device != "gpu":
            raise error(
                f"{self._server} runs the models on a CPU, and --require-gpu is set: "
                "check that it can see a GPU that its image supports"
            )

    def _infer(self, config: Any, inputs: list[Array]) -> list[Array]:
        tensors = [
            InferInput(f"INPUT__{index}", array.shape, np_to_triton_dtype(array.dtype))
            for index, array in enumerate(inputs)
        ]
        for tensor, array in zip(tensors, inputs, strict=True):
            tensor.set_data_from_numpy(array)
        result = self._client.infer(config.name, tensors, client_timeout=INFERENCE_TIMEOUT_S)
        return [result.as_numpy(f"OUTPUT__{index}") for index in range(len(config.output))]

    def _config(self, role: str, bundle_id: str) -> Any:
        name = model_name(role, bundle_id)
        if self._client.is_model_ready(name, client_timeout=QUERY_TIMEOUT_S):
            return self._client.get_model_config(name, client_timeout=QUERY_TIMEOUT_S).config
        states = model_states(self._client)
        state, reason = states.get(name, ("", ""))
        if state in ("LOADING", "READY"):
            raise ModelsUnavailableError(f"{self._server} is still loading {name}")
        if state and reason != "unloaded":
            raise DoorstepError(f"{self._server} could not load {name}: {reason}")
        others = sorted(
            other.removeprefix(f"{role}_")
            for other, (state, _) in states.items()
            if state == "READY" and other.startswith(f"{role}_")
        )
        raise DoorstepError(
            f"{self._server} does not serve bundle {bundle_id}: it lacks the model {name}"
            + (f", and has bundle {', '.join(others)}" if others else "")
            + ". Add the bundle's triton folder to its model repository"
        )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except InferenceServerException as error:
            # A TorchScript failure comes with a traceback, which ends in its cause.
            cause = (error.message().strip() or error.status()).splitlines()[-1]
            bad_request = error.status() == "StatusCode.INVALID_ARGUMENT"
            if bad_request or "PyTorch execute failure" in error.message():
                raise ModelFailedError(f"{self._server} could not run a model: {cause}") from error
            self._checked_at = -DEVICE_CHECK_S
            raise ModelsUnavailableError(f"{self._server} is unavailable: {cause}") from error


def _device(configs: Iterable[Any]) -> str:
    """Triton fills in `instance_group` with what it chose."""
    kinds = {group.kind for config in configs for group in config.instance_group}
    return "gpu" if kinds == {model_config_pb2.ModelInstanceGroup.KIND_GPU} else "cpu"


def connect(address: TritonAddress) -> InferenceServerClient:
    if not re.fullmatch(r"(\[[^\]]+\]|[^\s:/@]+):\d{1,5}", address.host_port):
        raise DoorstepError(f"Triton's address must be HOST:PORT, not {address.host_port!r}")
    if bool(address.cert) != bool(address.key):
        raise DoorstepError("a client certificate for Triton needs both a certificate and a key")
    if secure := bool(address.ca or address.cert):
        _check_tls_files(address)
    return InferenceServerClient(
        address.host_port,
        ssl=secure,
        root_certificates=address.ca,
        certificate_chain=address.cert,
        private_key=address.key,
        channel_args=CHANNEL_OPTIONS,
    )


def model_states(client: InferenceServerClient) -> dict[str, tuple[str, str]]:
    """Each model in the server's repository, with its state and the reason for it."""
    index = client.get_model_repository_index(client_timeout=QUERY_TIMEOUT_S)
    return {model.name: (model.state, model.reason) for model in index.models}


def _check_tls_files(address: TritonAddress) -> None:
    """gRPC would take a bad file for an outage, and the worker would wait for ever."""
    try:
        context = ssl.create_default_context(cafile=address.ca)
        if address.cert:
            context.load_cert_chain(address.cert, address.key, password="")
    except OSError as error:
        files = ", ".join(str(file) for file in (address.ca, address.cert, address.key) if file)
        raise DoorstepError(f"cannot use the TLS files for Triton ({files}): {error}") from error


def _no_rows(output: Any) -> Array:
    data_type = model_config_pb2.DataType.Name(output.data_type).removeprefix("TYPE_")
    return np.empty((0, *(max(size, 0) for size in output.dims)), triton_to_np_dtype(data_type))
