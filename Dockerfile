FROM python:3.11-slim AS build

# The index to take torch from. PyTorch's index of CPU builds makes the image several GB smaller.
# Left empty, pip takes its usual build, which runs on a CPU and on CUDA.
ARG TORCH_INDEX_URL=""
# `embed` adds the text and image embedders, and `detectors` what pretrained detectors need besides.
ARG EXTRAS="embed,detectors"

ENV PATH=/opt/nextpick/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
# torch has a layer of its own, so that a change to the source does not download it again.
# torchvision, which `detectors` needs, works only beside the torch of its own index.
COPY constraints.txt ./
RUN python -m venv /opt/nextpick \
    && pip install --constraint constraints.txt ${TORCH_INDEX_URL:+--index-url "$TORCH_INDEX_URL"} \
        torch $(case "$EXTRAS" in *detectors*) echo torchvision ;; esac)
COPY pyproject.toml README.md ./
COPY app app
COPY workers workers
COPY migrations migrations
RUN pip install --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim

RUN useradd --uid 10001 --create-home --home-dir /data nextpick
COPY --from=build /opt/nextpick /opt/nextpick
ENV PATH=/opt/nextpick/bin:$PATH NEXTPICK_DATA_DIR=/data
USER 10001
WORKDIR /data
# A volume takes its owner from the folder that it is mounted on.
RUN mkdir -p /data/.cache/huggingface
VOLUME /data
EXPOSE 8000
CMD ["nextpick", "serve", "--host", "0.0.0.0", "--port", "8000"]
