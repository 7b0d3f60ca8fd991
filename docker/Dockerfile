# From the project's root: docker build -f docker/Dockerfile -t cotrail .
# Debian, not Alpine: RocksDB's prebuilt binding needs glibc.

FROM node:26-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:26-slim
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json ./
COPY schemas schemas
RUN chmod +x dist/cli/main.js \
 && ln -s /app/dist/cli/main.js /usr/local/bin/cotrail \
 && install -d -o node -g node /data

# The user `node`, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV NODE_ENV=production COTRAIL_DATA=/data COTRAIL_HOST=0.0.0.0 COTRAIL_PORT=8080
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m CMD ["node", "/app/healthcheck.mjs"]
COPY docker/healthcheck.mjs ./
ENTRYPOINT ["cotrail"]
CMD ["serve"]
