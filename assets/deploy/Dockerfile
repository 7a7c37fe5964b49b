# An Agent image with this check in place of the bundled one. From the root of the repository, with a wheel in dist/:
#   docker build -f assets/deploy/Dockerfile -t registry.example.com/agent:7.86.0-kueue dist
ARG AGENT_IMAGE=datadog/agent:7.86.0
FROM ${AGENT_IMAGE}
COPY datadog_kueue-*.whl /tmp/wheel/
RUN agent integration install -r -w /tmp/wheel/datadog_kueue-*.whl && rm -r /tmp/wheel
