// The bearer token, kept for as long as the tab is open, and shared by /docs and /ui.

const KEY = "splitplan.token";
const PREFIX = /^\s*bearer\s+/i;

export const PREFIX_HINT = "Only the token is needed, so “Bearer” will be left out.";
export const hasPrefix = (text) => PREFIX.test(text);
export const withoutPrefix = (text) => text.replace(PREFIX, "").trim();

export const savedToken = () => sessionStorage.getItem(KEY) ?? "";
export const saveToken = (token) => sessionStorage.setItem(KEY, token);
