# Debian, because the native core of Temporal's SDK needs glibc.
FROM node:24.16.0-bookworm-slim AS base
WORKDIR /opt/belay

FROM base AS build
COPY .npmrc package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
# Node has root certificates of its own, but the SDK's core and `temporal` read the system's.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && rm -rf /var/lib/apt/lists/*
# The server of `worker --embedded`, and a client for `exec`.
COPY --from=temporalio/temporal:1.7.0 /usr/local/bin/temporal /usr/local/bin/temporal
COPY --from=build /opt/belay/node_modules node_modules
COPY --from=build /opt/belay/dist dist
COPY package.json LICENSE ./
# The group may write too, for a container that runs as the owner of a mounted talosconfig.
RUN ln -s /opt/belay/dist/cli/main.js /usr/local/bin/belay \
  && install -d -o 1000 -g 1000 -m 0770 /var/lib/belay

# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV HOME=/tmp BELAY_STATE_DIR=/var/lib/belay BELAY_LISTEN=0.0.0.0:9464
# One malloc arena for all of Node's threads, and an earlier collection in `temporal`, keep a worker at rest small.
ENV MALLOC_ARENA_MAX=1 GOGC=50
EXPOSE 9464
ENTRYPOINT ["belay"]
CMD ["worker"]
