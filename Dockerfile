# docker build -t muse .                       for the CPU
# docker build -t muse:cuda --target cuda .    for an NVIDIA GPU; run it with --gpus all
FROM python:3.14-slim AS wheel
COPY pyproject.toml README.md LICENSE /source/
COPY muse_online /source/muse_online
COPY offline /source/offline
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source

FROM python:3.14-slim AS base
COPY --from=wheel /wheel /wheel
RUN pip install --no-cache-dir "$(echo /wheel/*.whl)[alerts,arrakis]" \
    && useradd --create-home --uid 10001 muse \
    && install -d -o muse /state /frames
WORKDIR /state
VOLUME /state
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["muse"]
# Listening on a non-loopback address requires MUSE_TOKEN in the environment.
CMD ["run", "--watch", "/frames", "--state", "/state", "--host", "0.0.0.0"]

# CUDA and cuDNN are installed as wheels; the NVIDIA container runtime provides the driver.
FROM base AS cuda
RUN pip install --no-cache-dir "$(echo /wheel/*.whl)[cuda]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM base AS cpu
USER 10001
