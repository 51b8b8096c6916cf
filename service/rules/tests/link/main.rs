mod findings;
mod loading;
mod support;
