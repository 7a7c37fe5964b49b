# From the root of the repository: docker build -f assets/rebalance/Dockerfile -t kueue-check .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY kueue /src/kueue
RUN pip install --no-cache-dir /src && rm -r /src
USER 65532
ENTRYPOINT ["kueue-check"]
