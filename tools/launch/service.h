// Running under systemd.
#pragma once

// Tells the service manager, if NOTIFY_SOCKET names one, that start-up is complete.
void service_notify_ready(void);
