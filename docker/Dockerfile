# Two images: --build-arg ROLE=radio has no PyTorch, and ROLE=trainer has no GNU Radio.
FROM debian:12-slim
ARG ROLE=radio
ENV PATH=/opt/gr-e2e/bin:$PATH NUMBA_CACHE_DIR=/home/e2e/numba PIP_NO_CACHE_DIR=1
COPY . /src
RUN /src/docker/prepare "$ROLE"
USER e2e
WORKDIR /home/e2e
CMD ["gr-e2e", "--help"]
