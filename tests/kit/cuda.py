"""A strict double of pycuda and TensorRT's runtime, which computes through ONNX Runtime.

Work is queued on the stream and done only at `synchronize`, so reading too early gives stale numbers. A call
without a current context, a wrong size, pageable memory or a wrong order of release fails.
"""

import functools
import itertools
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime as ort

PLAN = b"plan:"


class Gpu:
    """`modules` goes into sys.modules."""

    def __init__(self):
        self.name = "Orin"
        self.builds = self.allocations = self.retained = 0
        self.memory = {}
        self.misuses = []  # found where an exception could not be raised
        self.fail_next_run = False
        self.distort = lambda answer: answer  # a test may make the engine wrong
        self.while_building = lambda: None
        self.timings_given, self.graphs = [], []
        self._local = threading.local()
        self._pinned = weakref.WeakValueDictionary()
        self._streams = {}
        self._addresses = itertools.count(0x1000, 0x1000)
        self.cuda, self.trt = self._pycuda(), self._tensorrt()
        self.modules = {
            "pycuda": SimpleNamespace(driver=self.cuda),
            "pycuda.driver": self.cuda,
            "tensorrt": self.trt,
        }

    def check_released(self):
        assert (self.memory, self.retained, self._depth, self.misuses) == ({}, 0, 0, [])

    @property
    def _depth(self):
        return getattr(self._local, "depth", 0)

    def _in_context(self, function):
        @functools.wraps(function)
        def checked(*arguments):
            assert self._depth, f"{function.__name__} on a thread with no current context"
            return function(*arguments)

        return checked

    def _pycuda(gpu):
        class Context:
            def push(self):
                assert gpu.retained, "the context has been detached"
                gpu._local.depth = gpu._depth + 1

            @staticmethod
            def pop():
                assert gpu._depth, "no context to pop"
                gpu._local.depth -= 1

            def detach(self):
                assert not gpu.memory, "device memory outlives its context"
                gpu.retained -= 1

        class Device:
            def __init__(self, number):
                assert gpu._started, "init() comes first"

            def name(self):
                return gpu.name

            def compute_capability(self):
                return 8, 7

            def retain_primary_context(self):
                gpu.retained += 1
                return Context()

        class Allocation:
            @gpu._in_context
            def __init__(self, size):
                assert type(size) is int, "pycuda takes no numpy integer"
                self._address = next(gpu._addresses)
                gpu.memory[self._address] = np.full(size, 0xFF, np.uint8)
                gpu.allocations += 1

            def __int__(self):
                return self._address

            @gpu._in_context
            def free(self):
                assert not any(stream.queue for stream in gpu._streams.values()), "freed while in use"
                del gpu.memory[self._address]

        class Stream:
            @gpu._in_context
            def __init__(self):
                self.handle, self.queue = next(gpu._addresses), []
                gpu._streams[self.handle] = self

            @gpu._in_context
            def synchronize(self):
                while self.queue:
                    self.queue.pop(0)()

        @gpu._in_context
        def pagelocked_empty(shape, dtype):
            array = np.zeros(shape, dtype)
            gpu._pinned[id(array)] = array
            return array

        def views(host, device):
            assert id(host) in gpu._pinned, "an asynchronous copy needs page-locked memory"
            assert host.nbytes == gpu.memory[int(device)].nbytes, "the sizes differ"
            return host.reshape(-1).view(np.uint8), gpu.memory[int(device)]

        @gpu._in_context
        def memcpy_htod_async(device, host, stream):
            stream.queue.append(functools.partial(np.copyto, *views(host, device)[::-1]))

        @gpu._in_context
        def memcpy_dtoh_async(host, device, stream):
            stream.queue.append(functools.partial(np.copyto, *views(host, device)))

        gpu._started = False
        return SimpleNamespace(
            Error=type("Error", (Exception,), {}),
            init=lambda: setattr(gpu, "_started", True),
            Context=Context,
            Device=Device,
            Stream=Stream,
            mem_alloc=Allocation,
            pagelocked_empty=pagelocked_empty,
            memcpy_htod_async=memcpy_htod_async,
            memcpy_dtoh_async=memcpy_dtoh_async,
        )

    def _tensorrt(gpu):
        class Owned:
            """Must go before its maker, and with the context current."""

            def __init__(self, maker=None):
                self._maker = maker and weakref.ref(maker)

            def __del__(self):
                if not gpu._depth or (self._maker and self._maker() is None):
                    gpu.misuses.append(f"{type(self).__name__} was released out of turn")

        class Execution(Owned):
            def __init__(self, engine):
                super().__init__(engine)
                self._session, self._addresses, self._tensors = engine.session, {}, None
                self._input = self._session.get_inputs()[0]

            def set_input_shape(self, name, shape):
                if name != self._input.name:
                    return False
                image = np.zeros(shape, np.float16 if "16" in self._input.type else np.float32)
                names = [output.name for output in self._session.get_outputs()]
                self._tensors = {name: image} | dict(
                    zip(names, self._session.run(None, {name: image}), strict=True)
                )
                return True

            def get_tensor_shape(self, name):
                return self._tensors[name].shape

            def set_tensor_address(self, name, address):
                assert gpu.memory[address].nbytes == self._tensors[name].nbytes, f"{name} has the wrong size"
                self._addresses[name] = address
                return True

            @gpu._in_context
            def execute_async_v3(self, stream_handle):
                assert self._addresses.keys() == self._tensors.keys(), "a tensor has no address"
                failed, gpu.fail_next_run = gpu.fail_next_run, False
                if not failed:
                    gpu._streams[stream_handle].queue.append(self._compute)
                return not failed

            def _compute(self):
                image, *outputs = (
                    gpu.memory[self._addresses[name]].view(like.dtype).reshape(like.shape)
                    for name, like in self._tensors.items()
                )
                for output, answer in zip(
                    outputs, self._session.run(None, {self._input.name: image}), strict=True
                ):
                    output[:] = gpu.distort(answer)

        class Engine(Owned):
            def __init__(self, runtime, graph):
                super().__init__(runtime)
                options = ort.SessionOptions()
                options.intra_op_num_threads = 1
                self.session = ort.InferenceSession(graph, options, ["CPUExecutionProvider"])

            @gpu._in_context
            def create_execution_context(self):
                return Execution(self)

        class Runtime(Owned):
            def __init__(self, logger):
                super().__init__()

            @gpu._in_context
            def deserialize_cuda_engine(self, plan):
                return Engine(self, plan.removeprefix(PLAN)) if plan.startswith(PLAN) else None

        class Network:
            def get_input(self, index):
                image = onnx.load_from_string(self.graph).graph.input[index]
                return SimpleNamespace(
                    name=image.name, shape=[d.dim_value or -1 for d in image.type.tensor_type.shape.dim]
                )

        class Builder:
            def __init__(self, logger):
                self._profiles = []

            def create_network(self, flags):
                return Network()

            def create_builder_config(self):
                return SimpleNamespace(
                    add_optimization_profile=self._profiles.append,
                    create_timing_cache=lambda stored: SimpleNamespace(serialize=lambda: stored + b"+"),
                    set_timing_cache=lambda cache, ignore_mismatch: (
                        not gpu.timings_given.append(cache.serialize()[:-1])
                    ),
                )

            def create_optimization_profile(self):
                return SimpleNamespace(set_shape=lambda name, least, best, most: None)

            @gpu._in_context
            def build_serialized_network(self, network, config):
                gpu.builds += 1
                gpu.graphs.append(onnx.load_from_string(network.graph))
                config.progress_monitor.phase_start("Computing costs", None, 2)
                gpu.while_building()
                if not config.progress_monitor.step_complete("Computing costs", 0):
                    return None
                config.progress_monitor.phase_finish("Computing costs")
                return (
                    PLAN + network.graph if self._profiles or -1 not in network.get_input(0).shape else None
                )

        return SimpleNamespace(
            __version__="10.3.0",
            ILogger=type("ILogger", (), {}),
            IProgressMonitor=type("IProgressMonitor", (), {}),
            NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
            OnnxParser=lambda network, logger: SimpleNamespace(
                parse=lambda graph: not setattr(network, "graph", graph)
            ),
            Builder=Builder,
            Runtime=Runtime,
        )
