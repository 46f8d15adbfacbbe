ARG NODE_IMAGE=node:22-slim

# The output is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM ${NODE_IMAGE}
ENV NODE_ENV=production
# The chart's uninstall guard imports 'crdshift', which resolves from this folder.
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY packs packs
COPY schemas schemas
COPY examples/widgets examples/widgets
# A number, so that the kubelet can check runAsNonRoot. It owns no file, and crdshift needs to write none.
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["--help"]
