// The URL of each view. All that a view shows follows from it.

/** @param {string} name */
export const parameter = (name) => new URLSearchParams(location.search).get(name) ?? "";

/**
 * Returns this view's URL with some parameters changed. An empty one is left out.
 * @param {Record<string, string | number>} changes
 */
export function here(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") query.delete(name);
    else query.set(name, String(value));
  }
  return location.pathname + (query.size > 0 ? `?${query}` : "");
}

/** @param {string} name NAMESPACE/NAME */
const segments = (name) => name.split("/").map(encodeURIComponent).join("/");

/** @param {Record<string, string>} filters */
export const fleetLink = (filters) => `/?${new URLSearchParams(filters)}`;

/** @param {string} cluster */
export const clusterLink = (cluster) => `/clusters/${encodeURIComponent(cluster)}`;

/** @param {string} subscription */
export const subscriptionLink = (subscription) => `/subscriptions/${segments(subscription)}`;

/**
 * @param {string} cluster
 * @param {string} subscription
 */
export const cellLink = (cluster, subscription) => `${clusterLink(cluster)}/${segments(subscription)}`;
