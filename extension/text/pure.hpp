#pragma once

// Included last by the sources of this folder, which are tested without a server.
#ifdef POSTGRES_H
#error "extension/text must not depend on the server"
#endif
