// A new account starts in the browser's time zone.
for (const field of document.querySelectorAll("[name=timezone]")) {
  field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}
